"""What the replies of a model came to: tokens, time and money."""

from array import array
from collections import Counter
from statistics import fmean

import numpy as np

from dialoglue.models.prompted.exchange import Reply
from dialoglue.models.prompted.options import PromptOptions
from dialoglue.support.errors import counted
from dialoglue.types import Record

_PRICED_TOKENS = 1_000_000
_COUNTS = ("requests", "cached", "structured", "unreadable", "cut_off", "tokens_in", "tokens_out", "estimated")


class Usage:
    """A cached reply counts as it did when it was new, so a resumed run has the figures of an unbroken one."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._seconds = array("d")
        self._models: set[str] = set()

    def add(self, reply: Reply, *, is_cached: bool, is_unreadable: bool) -> None:
        self._counts.update(
            requests=1,
            cached=int(is_cached),
            structured=int(reply.is_structured),
            unreadable=int(is_unreadable),
            cut_off=int(reply.is_cut_off),
            tokens_in=reply.tokens_in,
            tokens_out=reply.tokens_out,
            estimated=int(reply.is_estimated),
        )
        self._seconds.append(reply.seconds)
        self._models.add(reply.model)

    def to_json(self, options: PromptOptions) -> Record:
        figures: Record = {name: self._counts[name] for name in _COUNTS}
        if self._seconds:
            median, high = np.percentile(self._seconds, [50, 95]).tolist()
            latency = {"mean": fmean(self._seconds), "median": median, "p95": high}
            figures["latency_seconds"] = {name: round(value, 4) for name, value in latency.items()}
        if (price := cost(figures["tokens_in"], figures["tokens_out"], options)) is not None:
            figures["cost"] = price
        return figures | {"served_by": sorted(self._models - {""})}


def cost(tokens_in: int, tokens_out: int, options: PromptOptions) -> float | None:
    if options.price_in is None and options.price_out is None:
        return None
    return round((tokens_in * (options.price_in or 0) + tokens_out * (options.price_out or 0)) / _PRICED_TOKENS, 8)


def in_a_line(usage: Record) -> str:
    parts = [
        f"{counted(usage['requests'], 'request')} ({usage['cached']:,} cached, {usage['unreadable']:,} unreadable)",
        f"{'about ' * bool(usage['estimated'])}{usage['tokens_in']:,} tokens in and {usage['tokens_out']:,} out",
    ]
    parts += [f"median latency {usage['latency_seconds']['median']:.2f} s"] if usage["requests"] else []
    return ", ".join(parts + ([f"cost {usage['cost']:.4f}"] if "cost" in usage else []))
