"""Testing each score of a paper's tables against that of a baseline."""

from collections.abc import Sequence
from dataclasses import replace

from dialoglue.report.paper_tables import Block, Cell, PaperTable, Row
from dialoglue.runs.stored_tests import stored_test
from dialoglue.support.errors import unknown

UNTESTED = "no paired test"


def tested_against(baseline: str, tables: Sequence[PaperTable]) -> list[PaperTable]:
    """Give each cell its gain over the baseline's in the same block and column. `baseline` is a row's name."""
    names = {row.model for table in tables for block in table.blocks for row in block.rows if not row.is_control}
    if baseline not in names:
        raise unknown("row for `baseline=`:", baseline, names)
    return [
        table._replace(blocks=[_tested_block(block, baseline) for block in table.blocks], baseline=baseline)
        for table in tables
    ]


def _tested_block(block: Block, baseline: str) -> Block:
    base = next((row.cells for row in block.rows if row.model == baseline), {})

    def tested(row: Row) -> Row:
        return row._replace(cells={column: _tested(cell, base.get(column)) for column, cell in row.cells.items()})

    return block._replace(rows=[row if row.model == baseline or row.is_control else tested(row) for row in block.rows])


def _tested(cell: Cell, base: Cell | None) -> Cell:
    """Test a cell, or note that it has no test, since the lack of a mark would say that it is no better."""
    test = None
    if base and base.system and cell.system and base.compares and cell.compares:
        test = stored_test(base.system.runs, cell.system.runs)
    return replace(cell, gain=test.reversed()) if test else replace(cell, notes=(*cell.notes, UNTESTED))
