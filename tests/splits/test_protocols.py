"""What a protocol has to give, and what it gets from the screening for that."""

from functools import cached_property

import dialoglue
from dialoglue import Setting
from dialoglue.leakage.screening import screening_of
from dialoglue.splits import Selection
from dialoglue.splits.protocols import Protocol


def texts(rows):
    return [row.text for row in rows]


def rows(*said):
    return [{"text": text, "label": "ab"[number % 2]} for number, text in enumerate(said)]


def test_shots_are_drawn_from_what_the_screen_leaves():
    protocol = Selection(dialoglue.load_task("demo-intents"), Setting(shots=2)).protocol
    first = protocol.rows("train")
    second = protocol.stage(lambda split, rows: [row for row in rows if row not in first]).train
    assert len(second) == len(first) and not set(texts(first)) & set(texts(second))


def test_a_new_protocol_is_screened_by_its_own_test_rows(make_card):
    class Swapped(Protocol):
        def whole(self, split):
            return super().whole({"validation": "test", "test": "validation"}.get(split, split))

    class SwappedSelection(Selection):
        @cached_property
        def protocol(self):
            return Swapped(self.task, self.setting, self.seed, self.split)

    card = make_card("intent", rows("one", "two", "Three!", "Five!"), rows("three", "four"), rows("five", "six"))
    screening = screening_of(SwappedSelection(dialoglue.load_task(card)))
    stage = screening.stage()
    assert texts(screening.scored) == ["three", "four"]
    assert (texts(stage.train), texts(stage.validation)) == (["one", "two", "Five!"], ["six"])
