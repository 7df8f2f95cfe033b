"""The floor: the answer that ignores the text."""

from collections.abc import Sequence
from pathlib import Path

from dialoglue.examples import Example, Record
from dialoglue.kinds import KINDS
from dialoglue.models.base import Baseline, Rows


class Majority(Baseline):
    def _fit(self, rows: Rows, seed: int) -> None:
        self._fitted = KINDS[self.schema.kind].fit_floor(rows.train, self.schema)

    def _answer(self, examples: Sequence[Example], top: int) -> list[Record]:
        fitted = self._fitted | ({"ranking": self._fitted["ranking"][:top]} if "ranking" in self._fitted else {})
        return [KINDS[self.schema.kind].floor(fitted, example) for example in examples]

    def _save(self, folder: Path) -> Record:
        return self._fitted

    def _load(self, folder: Path, state: Record) -> None:
        self._fitted = state
