"""The one policy for repeating a request that a server did not take: downloads, the Hub and prompted models."""

import random
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from time import sleep, time
from typing import Any, TypeVar

T = TypeVar("T")
RETRIES = 4
FIRST_WAIT, LONGEST_OWN_WAIT, LONGEST_WAIT = 1.0, 30.0, 300.0
"""In seconds. The last is the most that a server may ask for."""
_RANDOM = random.Random()
"""Apart from the global generator, which seeded work relies on."""


def retry_after(headers: Mapping[str, str]) -> float:
    """Read how many seconds a response asks to wait, or 0 if it does not say.

    Retry-After holds seconds or a date (RFC 9110, 10.2.3). OpenAI's servers add a header with milliseconds.
    """
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    given = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(given))
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(given):
            return max(0.0, mktime_tz(moment) - time())
    return 0.0


def wait_if_busy(error: Any) -> float | None:
    """Give the wait that a response with status 429 or 5xx asks for, and None for any other error.

    The errors of requests and of httpx both hold their response.
    """
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", 0)
    if status == 429 or status >= 500:
        return retry_after(error.response.headers)
    return None


def with_retries(
    request: Callable[[], T],
    announce: Callable[[Any, float], None],
    *,
    asked_wait: Callable[[Any], float | None] = wait_if_busy,
    retries: int = RETRIES,
    spread: bool = False,
    pause: Callable[[float], None] | None = None,
) -> T:
    """Make the request, and repeat it after errors that may pass. The last error is raised as it is.

    The wait doubles each time, and is never shorter than the server asks. If it asks for too long, nothing is repeated.

    Args:
        request: Makes one attempt.
        announce: Takes the error and the seconds before each wait.
        asked_wait: Gives the seconds that an error asks for, or None if repeating cannot help.
        retries: The most attempts after the first.
        spread: Whether to shorten waits at random, so that several workers do not all come back at once.
        pause: Waits for so many seconds, in place of `time.sleep`.
    """
    import tenacity  # Here, since a packaged model runs without it.

    doubling = tenacity.wait_exponential(multiplier=FIRST_WAIT, max=LONGEST_OWN_WAIT)

    def may_pass(error: BaseException) -> bool:
        asked = asked_wait(error)
        return asked is not None and asked <= LONGEST_WAIT

    def seconds(state: Any) -> float:
        own = doubling(state)
        if spread:
            own *= _RANDOM.uniform(0.5, 1)
        return max(own, asked_wait(state.outcome.exception()) or 0.0)

    def before_sleep(state: Any) -> None:
        announce(state.outcome.exception(), state.upcoming_sleep)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=seconds,
        before_sleep=before_sleep,
        sleep=pause or sleep,
        reraise=True,
    )
    return retrying(request)
