"""The trivial baseline: the prediction that ignores the text."""

from collections.abc import Sequence
from pathlib import Path

from dialoglue.kinds import KINDS
from dialoglue.models.estimator import Estimator, Previous
from dialoglue.splits import Stage
from dialoglue.types import Example, Record


class Majority(Estimator):
    def fit(self, stage: Stage) -> None:
        self._fitted = KINDS[self.schema.kind].fit_trivial_baseline(stage.train, self.schema)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        top = max(top, len(self._fitted.get("labels", ())))
        fitted = self._fitted | ({"ranking": self._fitted["ranking"][:top]} if "ranking" in self._fitted else {})
        return [KINDS[self.schema.kind].trivial_prediction(fitted, example) for example in examples]

    def memory_of(self, previous: Previous) -> None:
        """It reads no turn."""

    def save(self, folder: Path) -> Record:
        return self._fitted

    def load(self, folder: Path, state: Record) -> None:
        self._fitted = state
