"""Rounds in which a trained model labels unlabelled texts, and then trains on from them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from dialoglue.kinds import KINDS
from dialoglue.leakage.logs import screened
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.options import SelfTrainingOptions
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.models.encoder.training.loop import Training
from dialoglue.models.encoder.training.plan import Phase, Plan, derive_seed
from dialoglue.models.encoder.training.pseudo_labels import (
    LABELLED_WEIGHT,
    Guess,
    drawn,
    pseudo_labels,
    surest,
    with_doubts,
)
from dialoglue.models.in_scope import Scope, Vectors, topic_of
from dialoglue.splits import Stage
from dialoglue.splits.sampling import about_so_many
from dialoglue.support import processes
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import read_json, write_json
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record

LABELS_FILE = "pseudo-labels.json"
_RANKED = 10
_IN_SCOPE_GIVEN_UP = 0.02
"""The share of on-topic texts that are left out with the off-topic ones."""
_VECTORS = "vectors"


class Student(Protocol):
    """What self-training needs of an `EncoderModel`."""

    network: Network[Any]
    options: Any
    scratch: Path | None
    training: Record

    def start(
        self, backbone: Backbone, stage: Stage, seed: int, *, inventory_rows: Sequence[Example] = ()
    ) -> Phase: ...

    def plan_for(self, items: Sequence[Any], seed: int) -> Plan: ...

    def finish(self, stage: Stage) -> None: ...

    def predict_items(self, items: Sequence[Any], examples: Sequence[Example], top: int) -> list[Record]: ...

    def score(self, gold: Sequence[Example], predictions: Sequence[Record]) -> float: ...


class _Labelling(Result):
    records: list[Record]
    off_topic: int
    doubted: int = 0
    least_in_scope: float


class _Standing(NamedTuple):
    """What the validation rows say of a model. Without any, there is no score and no text is off topic."""

    score: float | None = None
    least_in_scope: float = 0.0


class _ScopeWithVectors(Scope):
    """It passes on the vectors that a head shows it, which saves encoding every text again."""

    def added_to(self, predictions: Sequence[Record], vectors: Vectors) -> list[Record]:
        scored = super().added_to(predictions, vectors)
        return [one | {_VECTORS: Vectors(*parts)} for one, *parts in zip(scored, *vectors, strict=True)]


class SelfTraining:
    """A round that lowers the validation score is undone, and is the last."""

    def __init__(self, model: Student, stage: Stage) -> None:
        self._model, self._stage, self._kind = model, stage, KINDS[stage.schema.kind]
        self._options: SelfTrainingOptions = model.options
        self._first = dict(model.training)
        """How it trained on the labelled rows."""
        self._intents = set(model.network.scope.intents if model.network.scope else ())
        self._texts = screened(self._kind, stage.unlabelled, stage.train, stage.validation).rows
        if len(self._texts) > (most := self._options.max_unlabelled):
            warn(
                f"Self-training takes a sample of {most:,} from {len(self._texts):,} unlabelled texts. "
                "For more, raise `options['max_unlabelled']`."
            )
            if self._kind.dialogues:
                self._texts = about_so_many(self._kind, self._texts, most)
            else:
                self._texts = Random(derive_seed(stage.seed, "unlabelled")).sample(self._texts, most)

    def run(self) -> None:
        if not self._texts:
            warn("There is no unlabelled text to learn from, so this model has only its labelled rows.")
            return
        standing, rounds = self._standing(), list[Record]()
        before = {"validation": standing.score, "best_epoch": self._first.get("best_epoch")}
        for number in range(1, self._options.self_training_rounds + 1):
            standing, record = self._round(number, standing)
            rounds.append(record)
            if not record["kept"]:
                break
        self._model.training["self_training"] = {"texts": len(self._texts), "before": before, "rounds": rounds}

    def _round(self, number: int, standing: _Standing) -> tuple[_Standing, Record]:
        model, teacher = self._model, self._model.network
        folder = model.scratch and model.scratch / f"round-{number}"
        labelling = processes.from_main(partial(self._labelling, folder, standing, number))
        rows = list(map(self._kind.read, labelling.records))
        record = labelling.model_dump(exclude={"records"}) | {"pseudo_labelled": len(rows)}
        if not rows:
            warn("No unlabelled text is like the labelled rows, so none is trained on. Check that it is of this task.")
            return standing, record | {"steps": 0, "validation": None, "kept": False}
        counts = [f"{counted(len(rows), 'pseudo-labelled text')} of {len(self._texts):,}"]
        if self._intents:
            counts.append(f"{labelling.off_topic:,} left out as off topic")
            counts.append(f"about {labelling.doubted:,} taken to be of new intents")
        inform(f"Self-training, round {number}: {'; '.join(counts)}.")
        weights = {name: value.to("cpu", copy=True) for name, value in teacher.backbone.state_dict().items()}
        is_last = number == self._options.self_training_rounds
        training = Training(self._phase(rows, number).epochs).run(folder, is_continued=not is_last)
        model.finish(self._stage)
        after = self._standing()
        is_kept = after.score is None or standing.score is None or after.score >= standing.score
        self._add_to_curve(training, after.score, is_kept=is_kept)
        if not is_kept:
            warn(
                f"Round {number} of self-training lowered the validation score from {standing.score:.2f} to "
                f"{after.score:.2f}, so it is undone."
            )
            teacher.backbone.load_state_dict(weights)
            model.network = teacher
        return after, record | {"steps": training["steps"], "validation": after.score, "kept": is_kept}

    def _standing(self) -> _Standing:
        if not (rows := self._stage.validation):
            return _Standing()
        items = self._model.network.items([row.without_answers() for row in rows])
        with processes.in_step():
            predictions = self._model.predict_items(items, rows, 1)
        likeness = [
            prediction["in_scope"]
            for row, prediction in zip(rows, predictions, strict=True)
            if "in_scope" in prediction and self._has_known_intent(row)
        ]
        least = float(np.quantile(likeness, _IN_SCOPE_GIVEN_UP, method="lower")) if likeness else 0.0
        return _Standing(self._model.score(rows, predictions), least)

    def _has_known_intent(self, row: Example) -> bool:
        return topic_of(self._kind, row.target) in self._intents

    def _labelling(self, folder: Path | None, standing: _Standing, number: int) -> _Labelling:
        """Label the texts and store the labels.

        A checkpoint fits only these rows, and another machine may round to others.
        """
        path = folder and folder / LABELS_FILE
        if path and path.exists():
            try:
                return validate(_Labelling, read_json(path), f"{path} is damaged")
            except InputError as error:
                inform(f"{str(error).rstrip('.')}. The texts are labelled again.")
        least = standing.least_in_scope if self._options.least_in_scope is None else self._options.least_in_scope
        network = self._model.network
        known = [row.without_answers() for row in self._stage.validation if self._has_known_intent(row)]
        guesses = with_doubts(_guesses(network, self._texts), _guesses(network, known), network.scope)
        guesses = [one for one in guesses if one.prediction.get("in_scope", 1) >= least]
        found = pseudo_labels(self._kind, guesses, network.scope, derive_seed(self._stage.seed, "doubt", number))
        rows = surest(self._kind, found, self._stage.train, self._options.pseudo_label_share)
        labelling = _Labelling(
            records=list(map(self._kind.write, rows)),
            off_topic=len(self._texts) - len(guesses),
            doubted=round(sum(one.doubt for one in guesses)),
            least_in_scope=least,
        )
        if path:
            write_json(path, labelling.to_json())
        return labelling

    def _phase(self, pseudo: Sequence[Example], number: int) -> Phase:
        """Plan the round's training, of no fewer steps than the labelled rows had."""
        options, labelled, seed = self._options, self._stage.train, derive_seed(self._stage.seed, "round", number)
        stage = replace(self._stage, train=[*labelled, *pseudo], validation=[])
        count = round(options.self_training_epochs * (LABELLED_WEIGHT * len(labelled) + len(pseudo)))
        count = max(count, self._first["steps"] * options.batch_size, 1)
        if self._kind.dialogues:
            return self._tracker_phase(stage, math.ceil(count / options.batch_size), seed)
        phase = self._model.start(self._model.network.backbone, stage, seed)
        places = drawn(self._kind, labelled, pseudo, count, seed)
        names = phase.plan.rows - len(stage.train)  # A head may put the labels' names before the rows.
        items = [phase.items[place] for place in (*range(names), *(names + place for place in places))]
        once = options.model_copy(update={"epochs": 1, "min_steps": 0})
        return replace(phase, items=items, plan=Plan(len(items), once, seed))

    def _tracker_phase(self, stage: Stage, steps: int, seed: int) -> Phase:
        """Plan so many steps on a stage that has pseudo-labelled dialogues too.

        Labelled turns make up about half of the draws, since a tracker that learns from its own misses makes more of
        them. Only their values enter its lexicon, which would otherwise keep every word that it has mistaken for one.
        """
        labelled = self._stage.train
        phase = self._model.start(self._model.network.backbone, stage, seed, inventory_rows=labelled)
        turns, ids = list(cast(list[Turn], phase.items)), {row.id for row in labelled}
        if repeated := [turn for turn in turns if turn.example.id in ids]:
            turns += repeated * (len(turns) // len(repeated) - 2)
        length = dict.fromkeys(("epochs", "max_steps"), min(steps, self._options.max_steps or steps))
        plan = replace(self._model.plan_for(turns, seed), options=self._options.model_copy(update=length))
        return replace(phase, items=turns, plan=plan)

    def _add_to_curve(self, training: Record, score: float | None, *, is_kept: bool) -> None:
        """Record the round as one more epoch."""
        whole = self._model.training
        epoch, steps = len(whole["curve"]) + 1, whole["steps"] + training["steps"]
        entry = training["curve"][-1] | {"epoch": epoch, "step": steps, "validation": score}
        seconds = whole.get("resumed_seconds", 0) + training["resumed_seconds"]
        changes = {"steps": steps, "curve": [*whole["curve"], entry], "resumed_seconds": seconds}
        self._model.training = training | whole | changes | ({"best_epoch": epoch} if is_kept else {})


def _guesses(network: Network[Any], rows: Sequence[Example]) -> list[Guess]:
    if not rows:
        return []
    items = network.items(rows)
    for warning in network.warnings(rows, items):
        warn(warning)
    scope = network.scope
    network.scope = scope and _ScopeWithVectors(*scope.references, scope.out_of_scope)
    try:
        predictions = network.predict(items, _RANKED)
    finally:
        network.scope = scope
    return [Guess(row, one, one.pop(_VECTORS, None)) for row, one in zip(rows, predictions, strict=True)]
