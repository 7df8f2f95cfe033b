"""Warning of texts that a run's encoder cannot read."""

from collections.abc import Sequence
from contextlib import suppress

from dialoglue.data.scripts import encoder_advice, sampled, unread_scripts
from dialoglue.examples import Example
from dialoglue.runs.job import Job
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn


def warn_of_unread_scripts(job: Job, scored: Sequence[Example] = ()) -> None:
    """Each part is looked at alone, since a small test set may be in another language than the training rows."""
    if (encoder := job.recipe.encoder) is None:
        return
    trained = () if job.selection.folds else [stage.train for stage in (job.stage, *job.source_stages)]
    parts = [sampled([text for row in rows for text in job.task.kind.utterances(row)]) for rows in (scored, *trained)]
    faults: dict[str, str] = {}
    if parts := [texts for texts in parts if not all(map(str.isascii, texts))]:
        with suppress(InputError):  # The model's family reports an encoder that it cannot open.
            faults = _faults(encoder, parts)
    if faults:
        warn(
            f"The encoder {encoder} cannot read the texts of {job.task.name}: {', and '.join(faults.values())}. "
            f"{encoder_advice(faults)}"
        )


def _faults(encoder: str, parts: Sequence[Sequence[str]]) -> dict[str, str]:
    from transformers import AutoTokenizer

    from dialoglue.models.encoder.loading import LOCAL, opening

    with opening(encoder) as folder:
        tokenizer = AutoTokenizer.from_pretrained(folder, **LOCAL)
    faults: dict[str, str] = {}
    for texts in parts if tokenizer.is_fast else ():
        encoded = tokenizer(list(texts), add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        # SentencePiece's mark for a space takes the offsets of the next letter, and is no piece of it.
        unknown_id, space_id = tokenizer.unk_token_id, tokenizer.get_vocab().get("\u2581")
        tokens = (
            [(place, number == unknown_id) for place, number in zip(offsets, ids, strict=True) if number != space_id]
            for ids, offsets in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        )
        faults |= unread_scripts(texts, tokens)
    return faults
