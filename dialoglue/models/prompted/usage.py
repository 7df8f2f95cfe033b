"""What a model's replies came to in tokens, time and money, and what a dry run expects them to."""

from array import array
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from dialoglue.models.prompted.cache import Asker
from dialoglue.models.prompted.exchange import Reply
from dialoglue.models.prompted.options import PromptOptions
from dialoglue.models.prompted.prompts import Prompts
from dialoglue.models.prompted.shapes import Question
from dialoglue.support.errors import DryRun, counted
from dialoglue.types import Record

_PRICED_TOKENS = 1_000_000
_COUNTS = ("requests", "cached", "structured", "unreadable", "cut_off", "tokens_in", "tokens_out", "estimated")


class Usage:
    """A cached reply counts as it did when it was new, so a resumed run has the figures of an unbroken one.

    A result has it as `training.usage`. Of the `requests`, `structured` counts those made under a JSON schema,
    `cut_off` those that reached `reply_tokens`, and `estimated` those whose tokens the server did not count. Latencies
    leave out the waits between tries, and a local batch's time is divided among its rows.
    """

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
    about = "about " if usage["estimated"] else ""
    parts = [
        f"{counted(usage['requests'], 'request')} ({usage['cached']:,} cached, {usage['unreadable']:,} unreadable)",
        f"{about}{usage['tokens_in']:,} tokens in and {usage['tokens_out']:,} out",
    ]
    if usage["requests"]:
        parts.append(f"median latency {usage['latency_seconds']['median']:.2f} s")
    if "cost" in usage:
        parts.append(f"cost {usage['cost']:.4f}")
    return ", ".join(parts)


def dry_run(options: PromptOptions, asker: Asker, prompts: Prompts, questions: Sequence[Question]) -> DryRun:
    requests = [request for _, request in prompts.requests(questions)] if questions else []
    sizes = list(map(asker.model.count_tokens, requests))
    tokens_in, most_out = sum(sizes), len(requests) * options.reply_tokens
    cached, is_exact = sum(map(asker.is_cached, requests)), asker.model.counts_exactly
    prompt, tools = (requests[0].prompt, requests[0].tools) if requests else ("", ())
    about = "" if is_exact else "about "
    lines = [
        f"Dry run: nothing was sent. The first run has {counted(len(requests), 'request')}, with {cached:,} cached.",
        f"Expect {about}{tokens_in:,} tokens in, with {max(sizes, default=0):,} in the longest "
        f"prompt, and at most {most_out:,} out.",
    ]
    if tools:
        lines.insert(
            0, f"The request also has {counted(len(tools), 'tool')}, as `export` writes them with `tools=True`."
        )
    figures = {
        "prompt": prompt,
        "requests": len(requests),
        "cached": cached,
        "tokens_in": tokens_in,
        "longest_prompt": max(sizes, default=0),
        "most_tokens_out": most_out,
        "is_estimated": not is_exact,
    }
    if (least := cost(tokens_in, 0, options)) is not None:
        most = cost(tokens_in, most_out, options)
        figures["cost"] = [least, most]
        lines.append(f"Without the cache, that costs {least:.4f} to {most:.4f}.")
        if least == most:
            lines[-1] += " No price is set for output tokens."
    return DryRun("\n".join([prompt, "", *lines]).lstrip(), figures)
