"""A predicted tree, in brackets."""

import re
from collections.abc import Sequence
from typing import Any

from dialoglue.kinds.forms.base import Field, Form, Leaderboard, is_strings
from dialoglue.kinds.forms.official_top import official_tags
from dialoglue.kinds.parse import predicted_tree
from dialoglue.kinds.replies import unwrapped
from dialoglue.types import Example, Record
from dialoglue.types.trees import Tree


class TreeField(Field):
    name = "parse"
    column_names = ("parse", "semantic_parse", "seqlogical", "tree", "label")
    expected_form = "a tree such as [IN:GET_TIME what time ]"

    def fits(self, value: Any, row: Example) -> bool:
        return predicted_tree({self.name: value}) is not None

    def normalised(self, value: Any, row: Example) -> Any:
        if self.fits(value, row) or not isinstance(inner := unwrapped(value, self.column_names), str):
            return value
        for text in (inner, re.sub(r"\s*\]", " ]", inner)):
            if self.fits(text, row):
                return self.noted(value, text)
        return value


class TreeForm(Form):
    fields = (TreeField,)
    entry_form = "[intent, [tags]]"

    def is_entry(self, entry: Any) -> bool:
        return isinstance(entry, list) and len(entry) == 2 and is_strings(entry[1])

    def entries(self, gold: Sequence[Example], predictions: Sequence[Record | None], board: Leaderboard) -> list[Any]:
        # Tags say nothing of the words, which the original's tagger could not change.
        return [
            _entry(tree, board) if tree and tree.words == row.target.words else ["", []]
            for row, tree in zip(gold, map(predicted_tree, predictions), strict=True)
        ]

    def gold_entry(self, row: Example, board: Leaderboard) -> Any:
        return _entry(row.target, board)


def _entry(tree: Tree, board: Leaderboard) -> list[str | list[str]]:
    return official_tags(tree, board.pieces(), board.known_tags())
