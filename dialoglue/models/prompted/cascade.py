"""A fine-tuned encoder that asks a language model to choose among its likeliest intents where it is unsure."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from dialoglue.kinds import KINDS
from dialoglue.kinds.base import intent_of
from dialoglue.kinds.call_targets import CALLS
from dialoglue.kinds.intent import IntentKind
from dialoglue.metrics.confidence import label_confidence, with_label_confidence
from dialoglue.metrics.measures import percent
from dialoglue.models.confidence import Calibration
from dialoglue.models.estimator import Estimator
from dialoglue.models.families import ENCODER
from dialoglue.models.prompted.cache import check_named, check_server
from dialoglue.models.prompted.family import is_unsure
from dialoglue.models.prompted.model import PromptedModel
from dialoglue.models.prompted.options import CascadeOptions
from dialoglue.models.prompted.shapes import Question
from dialoglue.models.recipes import Recipe
from dialoglue.models.trained import TrainedModel, load
from dialoglue.splits import Stage
from dialoglue.support.errors import InputError
from dialoglue.support.files import filling
from dialoglue.types import Example, Record
from dialoglue.types.example import is_blank

FIRST_FOLDER, SECOND_FOLDER = "first", "second"


class Cascade(Estimator):
    """The first model is whole, with its calibration and threshold, so no validation row is ever sent."""

    options: CascadeOptions
    _first: TrainedModel | None = None
    _second: PromptedModel | None = None
    _rows = _sent = 0

    def fit(self, stage: Stage) -> None:
        check_named(self.options)
        if not self.schema.labels:
            raise InputError("A cascade chooses among intents, and this task has none. Try `model='prompted'`.")
        check_server(self.options)
        kind, second = KINDS[self.schema.kind], self._chooser()
        rows = [_for_chooser(row, label) for row in stage.train if (label := intent_of(kind, row.target))]
        second.fit(Stage(rows, [], [], second.schema, stage.seed))
        shape = ENCODER.options[kind.name]
        options = shape.model_validate(self.options.model_dump(include=set(shape.model_fields)))
        first = TrainedModel.fitted(Recipe(FIRST_FOLDER, ENCODER, options), stage, self.scratch, self._first)
        if scored := self.options.before_refit:
            first.threshold = scored.get("out_of_scope_threshold")
            first.calibration = scored["calibration"] and Calibration.model_validate(scored["calibration"])
        self._first, self._rows, self._sent = first, 0, 0
        calibration = first.calibration.to_json() if first.calibration else None
        self.training = first.training | second.training | {"calibration": calibration}

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        assert self._first and self._second
        options = self.options
        predictions = self._first.predict(examples, top=max(top, options.candidates))
        unsure = {
            position: Question(_for_chooser(row), candidates=self._candidates(one))
            for position, (row, one) in enumerate(zip(examples, predictions, strict=True))
            if one.get("ranking") and not is_blank(row.text) and is_unsure(label_confidence(one), options.sure)
        }
        for position, choice in zip(unsure, self._second.answer(list(unsure.values())), strict=True):
            predictions[position] = _overruled(predictions[position], choice)
        self._rows, self._sent = self._rows + len(examples), self._sent + len(unsure)
        self.training |= self._second.training | {"share_sent": percent(self._sent, self._rows)}
        return [one | {"ranking": one["ranking"][:top]} if "ranking" in one else one for one in predictions]

    def learnt_labels(self) -> Collection[str] | None:
        return self._first.estimator.learnt_labels() if self._first else None

    def save(self, folder: Path) -> Record:
        assert self._first and self._second
        self._first.save(folder / FIRST_FOLDER)
        with filling(folder / SECOND_FOLDER):
            return self._second.save(folder / SECOND_FOLDER)

    def load(self, folder: Path, state: Record) -> None:
        self._first = load(folder / FIRST_FOLDER)
        self._chooser().load(folder / SECOND_FOLDER, state)

    def _chooser(self) -> PromptedModel:
        """Make the language model, to which it is a task of intents alone."""
        self._second = second = self._second or PromptedModel(self.options)
        second.options, second.schema = self.options, replace(self.schema, kind=IntentKind.name, slots={})
        return second

    def _candidates(self, prediction: Record) -> tuple[str, ...]:
        likeliest = [entry["label"] for entry in prediction["ranking"][: self.options.candidates]]
        return tuple(dict.fromkeys([*likeliest, *filter(None, [self.schema.out_of_scope])]))


def _for_chooser(row: Example, label: str | None = None) -> Example:
    """Turn a row into one of intents alone."""
    return Example(row.id, row.text, {"system": row.system} if row.system else {}, target=label)


def _overruled(prediction: Record, choice: Record) -> Record:
    """Put in the language model's label. That gives no confidence, so it has the first model's score for it."""
    first = {"label": prediction["label"], "confidence": label_confidence(prediction)}
    scores = {entry["label"]: entry["score"] for entry in prediction["ranking"]} | {first["label"]: first["confidence"]}
    choice = {key: value for key, value in choice.items() if key != CALLS}  # Most rows have none to be counted.
    return with_label_confidence(prediction, scores.get(choice["label"], 0.0)) | choice | {"first": first}
