"""What a reader needs to know of a paper's table, as plain text."""

from collections import Counter
from collections.abc import Iterable, Sequence

from dialoglue.data.folds import REGIMES
from dialoglue.report.paper_tables import AVERAGE, TARGET_ONLY, Cell, PaperTable, column_of, grouped
from dialoglue.support.errors import counted


class Caption:
    def __init__(self, table: PaperTable) -> None:
        self._table = table
        self._rows = [row for block in table.blocks for row in block.rows]
        self._cells = [row.cells[column] for row in self._rows for column in table.metrics if column in row.cells]
        self._usual_seeds = Counter(cell.seeds for cell in self._cells).most_common(1)[0][0]
        notes = dict.fromkeys(filter(None, map(self._note, self._cells)))
        self.footnotes = {note: _letters(place) for place, note in enumerate(notes)}
        """Each one's mark by its text."""

    def mark(self, cell: Cell) -> str:
        return self.footnotes.get(self._note(cell), "")

    @property
    def text(self) -> str:
        versions = sorted({run.signature.dialoglue for entry in self._table.entries for run in entry.runs})
        sentences = self._scores(), self._settings(), self._controls(), self._seeds(), self._means(), self._bold()
        return " ".join([*filter(None, sentences), f"Scored with dialoglue {_listed(versions)}."])

    def _note(self, cell: Cell) -> str:
        seeds = [_seeds_in_words(cell.seeds)] if cell.seeds not in ((), self._usual_seeds) else []
        return ", ".join([*seeds, *cell.notes]) + ", not comparable with the rest of its column" * (not cell.compares)

    def _scores(self) -> str:
        first, metrics = self._table.entries[0].first, self._table.metrics
        by_metric = grouped(metrics, metrics.__getitem__)
        named = (metric + f" for {_listed(columns)}" * (len(by_metric) > 1) for metric, columns in by_metric.items())
        rows = "all labelled rows" if first.split == "all" else f"the {first.split} split"
        domains = f" of {first.task}, with each column held out as the target" * bool(first.setting.target)
        return f"Scores on {rows}{domains}: {'; '.join(named)}."

    def _settings(self) -> str:
        blocks, entries = self._table.blocks, self._table.entries
        text = f"Setting{'s' * (len(blocks) > 1)}: {'; '.join(block.name for block in blocks)}."
        units = grouped((entry for entry in entries if entry.first.setting.shots), lambda e: str(e.first.setting.unit))
        counts = [
            unit.replace("per ", "rows per ") + f" for {_listed(map(column_of, own))}" * (len(units) > 1)
            for unit, own in units.items()
        ]
        text += f" Shots are {'; '.join(counts)}." * bool(counts)
        folded = [entry.first.setting.name for entry in entries if entry.first.setting.name in REGIMES]
        return f"{text} Under {_listed(folded)}, each seed is a published fold." if folded else text

    def _controls(self) -> str:
        text = f"{TARGET_ONLY.capitalize()} is the same recipe without the source."
        return text * any(row.is_control for row in self._rows)

    def _seeds(self) -> str:
        seeds = _seeds_in_words(self._usual_seeds)
        seeds += ", unless marked" * any(cell.seeds != self._usual_seeds for cell in self._cells)
        if len(self._usual_seeds) > 1:
            return f"Mean ± sample standard deviation over {seeds}."
        has_spread = any(cell.std is not None for cell in self._cells)
        return f"Each score is from {seeds}." + " With more, it is the mean ± sample standard deviation." * has_spread

    def _means(self) -> str:
        sentences = [f"The {name} is that suite's official average." for name in self._table.means if name != AVERAGE]
        if AVERAGE in self._table.means:
            has_gaps = any(AVERAGE not in row.means for row in self._rows)
            rule = ", and needs a comparable score in every column" * has_gaps
            sentences.insert(0, f"The average is unweighted{rule}.")
        return " ".join(sentences)

    def _bold(self) -> str:
        within = ", within each setting" * (len(self._table.blocks) > 1)
        which = "score" if all(cell.compares for cell in self._cells) else "comparable score"
        return f"The highest {which} in a column is bold{within}." * any(cell.is_best for cell in self._cells)


def _seeds_in_words(seeds: Sequence[int]) -> str:
    is_range = len(seeds) > 3 and seeds[-1] - seeds[0] == len(seeds) - 1
    return f"{counted(len(seeds), 'seed')} ({f'{seeds[0]} to {seeds[-1]}' if is_range else ', '.join(map(str, seeds))})"


def _listed(names: Iterable[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def _letters(place: int) -> str:
    """a to z, and then aa."""
    return (_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("a") + place % 26)
