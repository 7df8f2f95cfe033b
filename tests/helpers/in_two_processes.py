"""Started by torchrun. Each process trains with the other, and writes down what it ended with."""

import json
import sys
from pathlib import Path

from safetensors.torch import save_file

import dialoglue
from dialoglue.cli import main
from dialoglue.models.encoder.model import EncoderModel
from dialoglue.support import processes

encoder, keys = sys.argv[1], json.loads(sys.argv[2])
answer, answered = EncoderModel.predict, {}


def watched_answer(model, examples, top):
    network, kind = model.network, model.schema.kind
    predict = network.predict

    def counting_predict(items, top):
        answered[kind] = [getattr(item, "example", None) and item.example.id for item in items]
        return predict(items, top)

    network.predict = counting_predict
    weights = {name: weight.detach().clone() for name, weight in network.named_parameters()}
    save_file(weights, f"{kind}-{processes.rank()}.safetensors")
    return answer(model, examples, top)


EncoderModel.predict = watched_answer
outcomes = [
    dialoglue.run("demo-intents", encoder=encoder, options=keys),
    dialoglue.run("demo-state", encoder=encoder, options=keys | {"pre": True, "multi": True, "epochs": 2}),
    dialoglue.run("demo-intents", encoder=encoder, options=keys),
]
Path(f"seen-{processes.rank()}.json").write_text(json.dumps({"answered": answered, "outcomes": outcomes}))
# With batches of one, a process is left without rows in every step.
brief = ["--set=batch_size=1", "--set=max_steps=3", "--set=mlm_head_steps=2"]
main(["pretrain", "demo-intents", "--encoder", encoder, *brief, "--out", "adapted", "--json"])
