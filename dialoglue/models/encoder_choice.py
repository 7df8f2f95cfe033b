"""Choosing an encoder whose tokenizer covers a task's texts, and refusing one that does not."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Self

from dialoglue.data.scripts import MULTILINGUAL_ENCODER, encoder_advice, main_scripts
from dialoglue.data.unlabelled import TextFile
from dialoglue.kinds import KINDS, Kind
from dialoglue.models.encoder.coverage import HasTokenizer, unread_parts
from dialoglue.models.encoder.options import DEFAULT_ENCODER, PretrainingOptions
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.models.recipes import Recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.tasks import Task
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import Example

_MOST_TEXTS, _MOST_CHARACTERS = 2_000, 600_000
_USUAL = ""
"""In place of an encoder: the recipe's keys for zero shots are left out."""
_WITHOUT_ENCODER = ", or try `model='tfidf'`"
_OTHER_REMEDIES = f"Give `encoder=` an encoder that was trained on such texts{_WITHOUT_ENCODER}."


class _Sample(NamedTuple):
    """Some texts of one split or file. Each is judged alone, since a small test set may be in another language."""

    name: str
    texts: Sequence[str]
    labels: Sequence[Hashable] = ()

    @classmethod
    def of(cls, name: str, kind: Kind, rows: Sequence[Example], *, labelled: bool) -> Self:
        texts = [" ".join(kind.utterances(row)) for row in rows]
        step = 1 + max(len(texts) // _MOST_TEXTS, sum(map(len, texts)) // _MOST_CHARACTERS)
        labels = [kind.meaning(row) for row in rows[::step]] if labelled else []
        return cls(name, texts[::step], labels)


class EncoderChoice:
    """The encoders of one call's jobs. It looks at a task's texts once, and says once what it takes."""

    def __init__(self) -> None:
        self._chosen: dict[Hashable, str] = {}

    def applied(self, recipe: Recipe, selection: Selection, alike: Sequence[Selection] = ()) -> Recipe:
        """Replace the default encoder where it cannot read the selection's texts, and refuse any other that cannot.

        `alike` are all the selections that are to get the same encoder as this one, which is among them.
        """
        if (encoder := recipe.encoder) is None:
            return recipe
        stored = selection.source_model
        cases = {(one.task, one.setting): one for one in alike or [selection]}
        key = encoder, recipe.names_encoder, recipe.usual is None, frozenset(cases)
        if key not in self._chosen:
            samples = [sample for one in cases.values() for sample in _samples(one)]
            if recipe.usual and not recipe.names_encoder and _fault(encoder, samples):
                self._chosen[key] = _USUAL
            elif stored is None:
                self._chosen[key] = _encoder_for(samples, encoder, is_named=recipe.names_encoder)
            elif fault := _fault(str(stored.folder / ENCODER_FOLDER), samples):
                raise InputError(
                    f"The source {stored.folder} {fault}. "
                    "Give the model's task as `source=` instead, or leave out `source=`."
                )
        if (chosen := self._chosen.setdefault(key, encoder)) == encoder:
            return recipe
        if chosen == _USUAL and recipe.usual:
            return self.applied(recipe.usual, selection, alike)
        options = recipe.options.model_copy(update={"encoder": chosen})
        return replace(recipe, options=options, changes=(*recipe.changes, f"encoder={chosen}"))


def with_readable_encoder(
    options: PretrainingOptions, selections: Iterable[Selection], files: Iterable[TextFile]
) -> PretrainingOptions:
    """Choose the encoder to pretrain as `run` would for these tasks and files."""
    samples = [sample for selection in selections for sample in _samples(selection)]
    for file in files:
        described = file.describe()
        lines = islice(file.texts(held_out=False), 0, None, 1 + described["rows"] // _MOST_TEXTS)
        samples.append(_Sample(described["file"], [" ".join(turns) for turns in lines]))
    encoder = _encoder_for(samples, options.encoder, is_named="encoder" in options.model_fields_set)
    return options.model_copy(update={"encoder": encoder})


def encoder_for_texts(texts: Mapping[str, Sequence[str]], encoder: str | None) -> str:
    """Choose the encoder for some files' texts, by their names, as `run` would. `encoder` is the user's, if any."""
    rows = {name: [Example("", text) for text in own[:: 1 + len(own) // _MOST_TEXTS]] for name, own in texts.items()}
    samples = [_Sample.of(name, KINDS["intent"], own, labelled=False) for name, own in rows.items()]
    try:
        return _encoder_for(samples, encoder or DEFAULT_ENCODER, is_named=encoder is not None)
    except InputError as error:  # Its caller has no other model to offer.
        raise InputError(str(error).replace(_WITHOUT_ENCODER, "")) from None


def check_reads(model: TrainedModel, name: str, task: Task, rows: Sequence[Example]) -> None:
    """Refuse to score a trained model on texts that its encoder cannot read."""
    samples = [_Sample.of(task.name, task.kind, rows, labelled=True)]
    if isinstance(model.estimator, HasTokenizer) and (fault := _tokenizer_fault(model.estimator.tokenizer, samples)):
        raise InputError(
            f"{name} {fault}. Train a model on such texts with `run`, which chooses an encoder that can read them."
        )


def _samples(selection: Selection) -> list[_Sample]:
    """Sample the same rows whichever of them are scored, so that a sweep's trials and its winner get one encoder."""
    selection.check()
    task, target = selection.task, selection.setting.target or ""
    splits = [] if task.is_shipped else ["train", "validation", "test"]  # The shipped ones are English.
    splits += [
        name for name in task.card.splits if (task.card.language_of(name) or "?").casefold() == target.casefold()
    ]
    parts = [(task.name, selection.protocol.drawn_from.split(name), name.startswith("train")) for name in splits]
    if selection.outside is not None and selection.source_model is None:
        parts.append((selection.outside.name, selection.outside.rows("train"), True))
    samples = [_Sample.of(name, task.kind, rows, labelled=labelled) for name, rows, labelled in parts]
    if selection.is_from_schema:
        described = (*task.schema.descriptions.items(), *task.schema.slots.items())
        samples.append(_Sample(task.name, [words or name for name, words in described][:_MOST_TEXTS]))
    return samples


def _encoder_for(samples: Sequence[_Sample], encoder: str, *, is_named: bool) -> str:
    """Keep the encoder if it reads the samples. Only the default one, if nobody named it, is replaced."""
    try:
        fault = _fault(encoder, samples)
    except InputError:  # It is for the model's family to open the encoder, or to say why it cannot.
        return encoder
    if not fault:
        return encoder
    if is_named or encoder != DEFAULT_ENCODER:
        raise InputError(f"The encoder {encoder} {fault}. {_advice(encoder, samples)}")
    if also := _fault(MULTILINGUAL_ENCODER, samples):
        raise InputError(f"The default encoder {fault}. The multilingual encoder also {also}. {_OTHER_REMEDIES}")
    warn(f"The default encoder {fault}. The encoder {MULTILINGUAL_ENCODER} takes its place.")
    return MULTILINGUAL_ENCODER


def _advice(encoder: str, samples: Sequence[_Sample]) -> str:
    """Go by the scripts' names, since a refusal is not worth the download of the multilingual encoder."""
    if encoder == MULTILINGUAL_ENCODER:
        return _OTHER_REMEDIES
    return encoder_advice(main_scripts([text for sample in samples for text in sample.texts]))


def _fault(encoder: str, samples: Sequence[_Sample]) -> str | None:
    """Say what the encoder cannot read of the samples. Every encoder reads ASCII, so none is opened for that."""
    if all(text.isascii() for sample in samples for text in sample.texts):
        return None
    from transformers import AutoTokenizer

    from dialoglue.models.encoder.loading import LOCAL, opening, wrap_tokenizer

    with opening(encoder) as folder:
        tokenizer = wrap_tokenizer(AutoTokenizer.from_pretrained(folder, **LOCAL), sys.maxsize)
    return _tokenizer_fault(tokenizer, samples)


def _tokenizer_fault(tokenizer: Tokenizer, samples: Sequence[_Sample]) -> str | None:
    for name, texts, labels in samples:
        if not all(map(str.isascii, texts)) and (faults := unread_parts(tokenizer, texts, labels)):
            return f"cannot read the texts of {name}: {', and '.join(faults)}"
    return None
