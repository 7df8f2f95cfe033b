"""Scores and comparisons in words and tables, for the terminal and for a pull request."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dialoglue.kinds import kind_of
from dialoglue.kinds.explanation import target_in_words
from dialoglue.metrics.paired import ROUNDING
from dialoglue.report.tables import Cells, as_html, as_latex, as_markdown, html_text, in_notebook
from dialoglue.results.differences import Difference, DifferingRow, SystemComparison
from dialoglue.runs.evaluation import Evaluation
from dialoglue.runs.robustness import FlippedRow
from dialoglue.scoring.score import Score
from dialoglue.support.errors import counted
from dialoglue.support.escapes import markdown_text

_MOST_SHOWN = 20
_LONGEST_CELL = 300
"""In markdown, since a comment on a pull request has a limit."""
_SIGNIFICANT = 0.05
_BY_LABEL = ["label", "broke", "mended"]


class Section(NamedTuple):
    title: str
    header: list[str]
    rows: list[Cells]


def verdict(difference: Difference) -> str:
    if (size := abs(difference.difference)) <= ROUNDING:
        return f"B equals A in {difference.metric}"
    gap = f"{size:.2f}" if size >= 0.005 else "under 0.01"
    chance = "which may be chance" if difference.p_value >= _SIGNIFICANT else "which is unlikely to be chance"
    return f"B is {'worse' if difference.b_is_worse else 'better'} than A in {difference.metric} by {gap}, {chance}"


def loss(metric: str) -> str:
    return f"B has no {metric}, which A has"


def in_figures(difference: Difference, result: SystemComparison) -> str:
    (low, high), p = difference.gain_interval, difference.p_value
    size = counted(result.episodes, "episode") if result.episodes else counted(result.rows, "row")
    return (
        f"gain of B: {difference.gain:+z.2f} (95% interval {low:+z.2f} to {high:+z.2f}, "
        f"{'p < 0.0001' if p < 0.0001 else f'p = {p:.4f}'}, {size})"
    )


def scores_section(result: SystemComparison) -> Section:
    title = f"{result.task} {result.split}"
    if result.target:
        title += f", target {result.target}"
    if result.limit:
        title += f", limit {result.limit:,}"
    if result.normalize:
        title += ", normalized"
    if result.left_out:
        title += f", without {counted(result.left_out, 'row')}"
    if result.folds:
        title += f", over {counted(len(result.folds), 'fold')}"
    if result.paired_seeds:
        title += f", paired by {'episode' if result.episodes else 'seed'}"
    differences = result.differences
    rows: list[Cells] = [
        ["A, baseline", result.a.name, len(result.a.scores), *(difference.a.mean for difference in differences)],
        ["B, candidate", result.b.name, len(result.b.scores), *(difference.b.mean for difference in differences)],
    ]
    return Section(
        title,
        ["", "system", "folds" if result.folds else "seeds", *(difference.metric for difference in differences)],
        rows,
    )


def change_sections(result: SystemComparison) -> list[Section]:
    if result.episodes:
        return []
    by_label: list[Cells] = [[change.label, change.broke, change.mended] for change in result.by_label]
    broke = [_cells(row, of_b=True) for row in result.differing if row.a_right > row.b_right]
    mended = [_cells(row, of_b=False) for row in result.differing if row.a_right < row.b_right]
    sections = [
        Section(f"Broke: A is better on {counted(len(broke), 'row')}", ["id", "text", "gold", "B"], broke),
        Section(f"Mended: B is better on {counted(len(mended), 'row')}", ["id", "text", "gold", "A"], mended),
    ]
    if not (broke or mended):
        sections = [Section("Neither system is better on any row", [], [])]
    if by_label:
        title = f"From A to B, errors changed for {counted(len(by_label), 'label')}"
        sections.insert(0, Section(title, _BY_LABEL, by_label))
    if result.calls:
        sections.insert(0, Section("Tool calls", list(result.calls[0]), [list(row.values()) for row in result.calls]))
    return list(map(_first_rows, sections))


def robustness_sections(evaluation: Evaluation) -> list[Section]:
    """Show what each perturbation costs, and then the rows that it broke."""
    losses: list[Cells] = []
    sections = []
    for name, one in (evaluation.perturbed or {}).items():
        (low, high), broke = one.interval, [_flipped_cells(row) for row in one.flipped if row.broke]
        score, flips = one.metrics[evaluation.main_metric], (len(broke), len(one.flipped) - len(broke))
        losses.append([name, one.changed_rows, score, one.difference, f"{low:z.2f} to {high:z.2f}", *flips])
        if broke:
            title = f"{name} broke {counted(len(broke), 'row')}"
            sections.append(_first_rows(Section(title, ["id", "text", "gold", "predicted"], broke)))
    header = ["perturb", "changed", evaluation.main_metric, "loss", "95% interval", "broke", "mended"]
    return [Section("The same rows with noise", header, losses), *sections] if losses else []


def _flipped_cells(row: FlippedRow) -> Cells:
    text = row.gold["text"]
    return [row.id, text, *(target_in_words(kind_of(row.gold), record, text) for record in (row.gold, row.after))]


def _first_rows(section: Section) -> Section:
    if len(section.rows) <= _MOST_SHOWN:
        return section
    title = f"{section.title}, of which the first {_MOST_SHOWN} are here and all in the JSON"
    return Section(title, section.header, section.rows[:_MOST_SHOWN])


def comparison_in_markdown(result: SystemComparison, reword: Callable[[str], str]) -> str:
    """Write a comparison for a pull request. `reword` puts a warning in the reader's terms."""
    verdicts = "".join(
        f"- **{markdown_text(verdict(difference))}.** {in_figures(difference, result)}\n"
        for difference in result.differences
    )
    verdicts += "".join(f"- **{markdown_text(loss(metric))}.**\n" for metric in result.b_lacks)
    warnings = "".join(f"- {markdown_text(reword(warning))}\n" for warning in result.warnings)
    return "\n".join(
        [
            section_in_markdown(scores_section(result)),
            verdicts + warnings,
            *map(section_in_markdown, change_sections(result)),
        ]
    )


def comparison_in_html(result: SystemComparison) -> str:
    """Write a comparison for a notebook, with the labels and rows folded away."""
    scores = scores_section(result)
    parts = [f"<p><b>{html_text(scores.title)}</b></p>", as_html(scores.rows, scores.header)]
    for difference in result.differences:
        parts.append(f"<p><b>{html_text(verdict(difference))}.</b><br>{html_text(in_figures(difference, result))}</p>")
    parts += [
        f"<p>{html_text(note)}</p>" for note in (*(f"{loss(name)}." for name in result.b_lacks), *result.warnings)
    ]
    for section in change_sections(result):
        if section.rows:
            table = as_html([list(map(_shortened, row)) for row in section.rows], section.header)
            parts.append(f"<details><summary>{html_text(section.title)}</summary>{table}</details>")
    return in_notebook(parts)


def comparison_in_latex(result: SystemComparison, baseline: str, candidate: str) -> str:
    """Write a row for each metric, with both scores, the candidate's gain and its test."""
    rows: list[Cells] = []
    for one in result.differences:
        (low, high), p = one.gain_interval, "< 0.0001" if one.p_value < 0.0001 else f"{one.p_value:.4f}"
        rows.append([one.metric, one.a.mean, one.b.mean, f"{one.gain:+z.2f}", f"{low:+z.2f} to {high:+z.2f}", p])
    return as_latex(rows, ["metric", baseline, candidate, "gain", "95% interval", "p"], "lrrrrr")


def section_in_markdown(section: Section) -> str:
    rows = [[_shortened(cell) for cell in row] for row in section.rows]
    return f"**{markdown_text(section.title)}**\n" + ("\n" + as_markdown(rows, section.header) if rows else "")


def _shortened(cell: object) -> object:
    return cell[:_LONGEST_CELL] + "..." if isinstance(cell, str) and len(cell) > _LONGEST_CELL else cell


def _cells(row: DifferingRow, *, of_b: bool) -> Cells:
    gold = row.gold
    shown = " | ".join(gold[key] for key in ("text", "text_pair", "question") if key in gold)
    sides = gold, row.b if of_b else row.a
    return [gold["id"], shown, *(target_in_words(kind_of(gold), record, gold["text"]) for record in sides)]


def scores_in_markdown(scores: Sequence[Score], reword: Callable[[str], str]) -> str:
    """Write scores for a pull request. `reword` puts a warning in the reader's terms."""
    return "\n".join(_section(score, reword) for score in scores)


def _section(score: Score, reword: Callable[[str], str]) -> str:
    low, high = score.interval
    title = markdown_text(f"{score.task} {score.split}: {score.main_metric} {score.value:.2f}")
    parts = [
        f"**{title}** (95% interval {low:.2f} to {high:.2f}, {counted(score.rows, 'row')})\n",
        as_markdown(list(score.metrics.items()), ("metric", "score")),
        "".join(f"- {markdown_text(reword(warning))}\n" for warning in score.warnings),
        f"{markdown_text(str(score.signature))}\n",
    ]
    return "\n".join(filter(None, parts))
