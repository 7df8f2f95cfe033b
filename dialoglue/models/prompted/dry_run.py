"""What a run would send, without sending it."""

from collections.abc import Sequence

from dialoglue.models.prompted.asking import Asker
from dialoglue.models.prompted.options import PromptOptions
from dialoglue.models.prompted.prompts import Prompts
from dialoglue.models.prompted.shapes.base import Question
from dialoglue.models.prompted.usage import cost
from dialoglue.support.errors import DryRun, counted


def dry_run(options: PromptOptions, asker: Asker, prompts: Prompts, questions: Sequence[Question]) -> DryRun:
    requests = [request for _, request in prompts.requests(questions)] if questions else []
    sizes = list(map(asker.model.count_tokens, requests))
    tokens_in, most_out = sum(sizes), len(requests) * options.reply_tokens
    cached, is_exact = sum(map(asker.is_cached, requests)), asker.model.counts_exactly
    prompt = requests[0].prompt if requests else ""
    lines = [
        f"Dry run: nothing was sent. The first run has {counted(len(requests), 'request')}, with {cached:,} cached.",
        f"Expect {'about ' * (not is_exact)}{tokens_in:,} tokens in, with {max(sizes, default=0):,} in the longest "
        f"prompt, and at most {most_out:,} out.",
    ]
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
        figures["cost"] = [least, most := cost(tokens_in, most_out, options)]
        lines.append(
            f"Without the cache, that costs {least:.4f} to {most:.4f}." + " Tokens out have no price." * (least == most)
        )
    return DryRun("\n".join([prompt, "", *lines]).lstrip(), figures)
