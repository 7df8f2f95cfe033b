"""The policy for repeating a request, apart from any server."""

import random

import pytest

from dialoglue.support import retries


def waits_until_it_gives_up(asked, **arguments):
    waits, announced = [], []

    def request():
        raise OSError("busy")

    with pytest.raises(OSError, match="busy"):
        retries.with_retries(
            request,
            lambda error, seconds: announced.append(seconds),
            asked_wait=lambda error: asked,
            pause=waits.append,
            **arguments,
        )
    assert announced == waits
    return waits


@pytest.mark.parametrize(
    ("asked", "waits"),
    [(0, [1, 2, 4, 8, 16, 30, 30]), (5, [5, 5, 5, 8, 16, 30, 30]), (300, [300] * 7), (301, []), (None, [])],
)
def test_the_wait_doubles_and_is_at_least_what_the_server_asks(asked, waits):
    assert waits_until_it_gives_up(asked, retries=7) == waits


def test_spread_waits_leave_the_global_generator_alone():
    before = random.getstate()
    waits = waits_until_it_gives_up(0, spread=True)
    assert all(longest / 2 <= wait < longest for wait, longest in zip(waits, [1, 2, 4, 8], strict=True))
    assert random.getstate() == before


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, 0),
        ({"retry-after": " 7 "}, 7),
        ({"retry-after": "0.3"}, 0.3),
        ({"retry-after": "-1"}, 0),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Thu, 01 Jan 1970 00:02:00 GMT"}, 60),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:30 GMT"}, 0),
    ],
)
def test_retry_after_is_read_as_seconds_or_a_date(monkeypatch, headers, seconds):
    monkeypatch.setattr(retries, "time", lambda: 60)
    assert retries.retry_after(headers) == seconds
