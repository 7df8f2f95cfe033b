"""Examples a second when pretraining BERT-base on Banking77's text: ours against transformers' stock masked-LM."""

from functools import partial

from benchmarks.speed.racing import OURS, Racer, race
from benchmarks.speed.stepping import BATCH, ENCODER, Clock, time_trainer, training_precisions, typical_rows
from dialoglue.models.encoder.options import PretrainingOptions
from dialoglue.types import Record


def ours(precision: str, seed: int) -> Record:
    from dialoglue.models.encoder.training.language import pretrain_encoder

    (clock := Clock()).follow_our_steps()
    keys = {"encoder": ENCODER, "epochs": 1, "batch_size": BATCH, "precision": precision}
    texts = [[row.text] for row in typical_rows(seed, 4, sum)]
    pretrain_encoder(PretrainingOptions.model_validate(keys), texts, [], 0, None)
    return clock.figures()


def trainer(precision: str, seed: int, *, grouped: bool) -> Record:
    from transformers import AutoModelForMaskedLM, AutoTokenizer, DataCollatorForLanguageModeling

    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModelForMaskedLM.from_pretrained(ENCODER)
    encoded = [tokenizer(row.text) for row in typical_rows(seed, 4 if grouped else 1, max, grouped=grouped)]
    return time_trainer(model, DataCollatorForLanguageModeling(tokenizer), encoded, precision)


if __name__ == "__main__":
    racers: dict[str, Racer] = {
        OURS: ours,
        "Trainer, with the default collator": partial(trainer, grouped=False),
        "Trainer, grouped by length": partial(trainer, grouped=True),
    }
    race("pretraining", racers, training_precisions(), __doc__)
