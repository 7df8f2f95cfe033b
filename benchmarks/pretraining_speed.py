"""Examples a second when pretraining BERT-base on Banking77's text: ours against transformers' stock masked-LM."""

import dialoglue
from benchmarks.racing import BATCH, ENCODER, Tick, race, tick_on_our_steps, train_with_trainer
from benchmarks.stored import RESULTS
from dialoglue.registry.options import PretrainingOptions


def ours(rows: list[dialoglue.Example], precision: str, tick: Tick) -> None:
    from dialoglue.models.encoder.language.phases import pretrain_encoder

    tick_on_our_steps(tick)
    keys = {"encoder": ENCODER, "epochs": 1, "batch_size": BATCH, "precision": precision}
    pretrain_encoder(PretrainingOptions.model_validate(keys), [[row.text] for row in rows], [], 0, None)


def trainer(rows: list[dialoglue.Example], precision: str, tick: Tick) -> None:
    from transformers import AutoModelForMaskedLM, AutoTokenizer, DataCollatorForLanguageModeling

    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModelForMaskedLM.from_pretrained(ENCODER)
    encoded = [tokenizer(row.text) for row in rows]
    train_with_trainer(model, DataCollatorForLanguageModeling(tokenizer), encoded, precision, tick)


if __name__ == "__main__":
    race({"dialoglue": ours, "trainer": trainer}, RESULTS / "pretraining-speed.json", __doc__)
