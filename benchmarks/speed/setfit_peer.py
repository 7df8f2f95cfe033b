"""SetFit from start to answers, in the peers' own environment: ENCODER SEED ITERATIONS TRAIN TEST, to JSON Lines."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

encoder, seed, iterations, *files = sys.argv[1:]
train, test = ([json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()] for name in files)
with redirect_stdout(sys.stderr):
    model = SetFitModel.from_pretrained(encoder)
    rows = Dataset.from_dict({key: [row[key] for row in train] for key in ("text", "label")})
    arguments = TrainingArguments(num_iterations=int(iterations), seed=int(seed), save_strategy="no", report_to="none")
    Trainer(model=model, args=arguments, train_dataset=rows).train()
    labels = model.predict([row["text"] for row in test])
for row, label in zip(test, labels, strict=True):
    print(json.dumps({"id": row["id"], "label": str(label)}))
