"""SGD's official metrics, which are means over frames: one service's part of a user's turn."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from statistics import fmean, stdev
from typing import Any

from dialoglue.metrics.measures import Measure, Share
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import NO_VALUE, domain_of, variants_of

JOINT = "joint_goal_accuracy"
BY_TURN = "turn_joint_goal_accuracy"
_LATIN_1 = dict.fromkeys(range(128, 256))


@dataclass(frozen=True, slots=True)
class ScoredFrame:
    """Each score is from 0 to 1, or None where the frame does not count for it."""

    row: int
    service: str
    joint: float
    strict: float
    average: float | None
    intent: float | None
    requested: float | None
    expected: frozenset[str]
    given: frozenset[str]
    hits: frozenset[str]

    @property
    def is_right(self) -> bool:
        return self.joint == 1 and self.intent in (None, 1) and self.requested in (None, 1)


_METRICS: dict[str, Callable[[ScoredFrame], float | None]] = {
    JOINT: lambda frame: frame.joint,
    f"strict_{JOINT}": lambda frame: frame.strict,
    "average_goal_accuracy": lambda frame: frame.average,
    "active_intent_accuracy": lambda frame: frame.intent,
    "requested_slots_f1": lambda frame: frame.requested,
}


def likeness(gold: str, given: str) -> float:
    """Compare two values as the official scorer does: by fuzzywuzzy's token sort ratio on difflib.

    Levenshtein's ratio gives other scores.
    """
    one, other = (" ".join(sorted(re.sub(r"\W", " ", s.translate(_LATIN_1)).lower().split())) for s in (gold, given))
    return 1.0 if one == other else round(100 * SequenceMatcher(None, one, other).ratio()) / 100


class FrameScores:
    def __init__(
        self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema, units: Sequence[str]
    ) -> None:
        self._gold, self._schema, self._units = gold, schema, units
        self.slots = set(schema.slots)
        """SGD's scorer ignores any other, in the gold too. On a user's task, any other is a false one."""
        if schema.is_user_task or not schema.services:
            self.slots.update(slot for row in gold for slot in row.target)
        self.services = {*schema.services, *map(domain_of, self.slots)}
        self.services.update(service for row in gold for service in row.context["services"])
        self.has_schema = bool(schema.services or schema.values)
        """Without one, any slot may be categorical, so none earns a part of a point for a near miss."""
        self._parts = {key for one in predictions if one for key in ("intents", "requested") if key in one}
        self.by_row = [
            [self._scored(position, service, prediction) for service in row.context["services"]]
            for position, (row, prediction) in enumerate(zip(gold, predictions, strict=True))
        ]
        self._frames = [frame for frames in self.by_row for frame in frames]

    def measures(self) -> dict[str, Measure]:
        seen = {name: service.is_seen for name, service in self._schema.services.items()}
        measures = {
            prefix + name: self._mean([(frame.row, score(frame)) for frame in frames])
            for prefix, frames in (
                ("", self._frames),
                ("seen_", [frame for frame in self._frames if seen.get(frame.service) is True]),
                ("unseen_", [frame for frame in self._frames if seen.get(frame.service) is False]),
            )
            for name, score in _METRICS.items()
            if prefix + name == JOINT or any(score(frame) is not None for frame in frames)
        }
        turns = [(frames[0].row, math.prod(frame.joint for frame in frames)) for frames in self.by_row if frames]
        return measures | {BY_TURN: self._mean(turns)} | self._across_wordings()

    def service_table(self) -> list[Record]:
        by_service = defaultdict(list)
        for frame in self._frames:
            by_service[frame.service].append(frame)
        return [
            {
                "domain": service,
                JOINT: 100 * fmean(frame.joint for frame in frames),
                "floor": 100 * fmean(not frame.expected for frame in frames),
                "dialogues": len({self._units[frame.row] for frame in frames}),
                "turns": len(frames),
            }
            for service, frames in sorted(by_service.items())
        ]

    def trivial_score(self, metric: str) -> float:
        groups = self.by_row if metric == BY_TURN else [[frame] for frame in self._frames]
        empty = [not any(frame.expected for frame in frames) for frames in groups if frames]
        return 100 * fmean(empty or [0])

    def _mean(self, scores: Sequence[tuple[int, float | None]]) -> Measure:
        parts, wholes = [0.0] * len(self._gold), [0] * len(self._gold)
        for row, score in scores:
            if score is not None:
                parts[row] += score
                wholes[row] += 1
        return Share(parts, wholes, self._units)

    def _across_wordings(self) -> dict[str, Measure]:
        """Score each wording of the schema, and the spread between them.

        SGD-X has each frame once under each wording. A frame that none gets right has no spread.
        """
        by_wording, by_frame = defaultdict(list), defaultdict(list)
        for unit, row, frames in zip(self._units, self._gold, self.by_row, strict=True):
            if "wording" not in row.context:
                continue
            for place, frame in enumerate(frames):
                by_wording[row.context["wording"]].append((frame.row, frame.joint))
                by_frame[unit, row.context["turn"], place].append(frame)
        if len(by_wording) < 2:
            return {}
        spreads = []
        for frames in by_frame.values():
            joints = [frame.joint for frame in frames]
            if len(joints) > 1 and any(joints):
                spreads.append((frames[0].row, stdev(joints) / fmean(joints)))
        each = {f"{wording}_{JOINT}": self._mean(scores) for wording, scores in sorted(by_wording.items())}
        return each | {"schema_sensitivity": self._mean(spreads)}

    def _scored(self, position: int, service: str, prediction: Record | None) -> ScoredFrame:
        target, state = self._gold[position].target, prediction and prediction["state"]
        is_readable = isinstance(state, Mapping)
        gold, given = (self._values(side, service) for side in (target, state if isinstance(state, Mapping) else {}))
        fuzzy = {slot: self._score(slot, gold.get(slot), given.get(slot)) for slot in sorted({*gold, *given})}
        is_exact = gold.keys() == given.keys() and all(given[slot] in variants_of(gold[slot]) for slot in gold)
        intent = requested = None
        if "intents" in self._parts and service in target.intents:
            intents = prediction and prediction.get("intents")
            intent = float(isinstance(intents, Mapping) and intents.get(service) == target.intents[service])
        if "requested" in self._parts:
            requested = self._requested_f1(target.requested, prediction and prediction.get("requested"), service)
        return ScoredFrame(
            position,
            service,
            joint=math.prod(fuzzy.values(), start=1.0) if is_readable else 0.0,
            strict=float(is_readable and is_exact),
            average=fmean(fuzzy[slot] for slot in gold) if gold else None,
            intent=intent,
            requested=requested,
            expected=frozenset(gold),
            given=frozenset(given),
            hits=frozenset(slot for slot, score in fuzzy.items() if score == 1),
        )

    def _values(self, state: Mapping[str, Any], service: str) -> dict[str, Any]:
        return {
            slot: value
            for slot, value in state.items()
            if self._counts_for(str(slot), service)
            and (slot in self.slots or self._schema.is_user_task)
            and value not in NO_VALUE
        }

    def _counts_for(self, slot: str, service: str) -> bool:
        """Say if a slot is the frame's. On a user's task, one of no service counts against every frame of its turn."""
        owner = domain_of(slot)
        return owner == service or (self._schema.is_user_task and owner not in self.services)

    def _score(self, slot: str, gold: str | None, given: object) -> float:
        if gold is None or not isinstance(given, str):
            return 0.0
        if slot in self._schema.values or not self.has_schema:
            return float(given in variants_of(gold))
        return max(likeness(variant, given) for variant in variants_of(gold))

    def _requested_f1(self, gold: Sequence[str], given: object, service: str) -> float:
        """Compare them as multisets. Two empty lists agree wholly."""
        if not isinstance(given, list | tuple) or not all(isinstance(slot, str) for slot in given):
            return 0.0
        one, other = (Counter(slot for slot in side if self._counts_for(slot, service)) for side in (gold, given))
        return 2 * (one & other).total() / (one + other).total() if one or other else 1.0
