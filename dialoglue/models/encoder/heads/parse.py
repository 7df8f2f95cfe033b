"""The span scorer for trees, which also notes what may nest in what."""

from collections.abc import Iterator, Sequence

from dialoglue.examples import Example, Record, Schema
from dialoglue.examples.trees import Tree
from dialoglue.models.encoder.decoding.marks import mark_tree
from dialoglue.models.encoder.heads.span_scorer import SpanScorer


class TreeParser(SpanScorer):
    marked = staticmethod(mark_tree)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        return super().inventory_of(train, schema) | {
            "children": [list(pair) for pair in sorted({pair for row in train for pair in _parent_child(row.target)})],
            "depth": max(bracket.depth for row in train for bracket in row.target.brackets),
        }

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        children = sorted({*map(tuple, inventory["children"]), *map(tuple, self.inventory["children"])})
        grammar = {"children": list(map(list, children)), "depth": max(inventory["depth"], self.inventory["depth"])}
        return super().hand_over(train, inventory | grammar, schema)


def _parent_child(tree: Tree) -> Iterator[tuple[str, str]]:
    path: list[str] = []
    for bracket in tree.brackets:
        path[bracket.depth :] = [bracket.label]
        if bracket.depth:
            yield path[-2], bracket.label
