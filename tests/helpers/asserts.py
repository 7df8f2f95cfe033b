"""Assertions on stored results."""

import pytest


def assert_holds(today, released, where):
    """Today's value may have more keys, and its numbers may be rounded as on another processor."""
    if isinstance(released, dict):
        assert released.keys() <= today.keys(), where
        for key in released:
            assert_holds(today[key], released[key], f"{where}.{key}")
    elif isinstance(released, list):
        assert len(today) == len(released), where
        for place, (one, other) in enumerate(zip(today, released, strict=True)):
            assert_holds(one, other, f"{where}[{place}]")
    else:
        assert today == (pytest.approx(released, abs=1e-4) if isinstance(released, float) else released), where
