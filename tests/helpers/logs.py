"""Made-up traffic, and an encoder that knows its topics by their words."""

import zlib
from itertools import product

import numpy as np

from dialoglue.models.in_scope import Vectors, unit_rows

KNOWN, MISSING = ("refund", "unlock", "repair", "price"), ("helmet", "weather")
_FILLERS = [" ".join(pair) for pair in product(("please", "kindly", "now", "hello", "again", "so"), "abcdefghij")]


def about(topic, count, start=0):
    return [f"{topic} {filler}" for filler in _FILLERS[start : start + count]]


def _direction(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=96)


def vectors_of(texts):
    """Texts with the same first word have a cosine of about 0.7, and others of about 0."""
    final = unit_rows(np.array([_direction(text.split()[0]) + 0.65 * _direction(f"{text}.") for text in texts]))
    return Vectors(final, final)


def use_topic_encoder(patch):
    """Puts `vectors_of` in the place of the encoder."""
    from types import SimpleNamespace

    import torch

    encoder = SimpleNamespace(
        backbone=SimpleNamespace(device=torch.device("cpu")),
        vectors=lambda rows: vectors_of([row.text for row in rows]),
    )
    patch.setattr("dialoglue.models.probe.FrozenEncoder.open", lambda *_: encoder)
    patch.setattr("dialoglue.discovery.discover.encoder_for_texts", lambda *_: "topics")


def labelled():
    return [{"text": text, "label": topic} for topic in KNOWN for text in about(topic, 20)]


def traffic():
    """30 messages of each known intent, 24 and 12 of the missing ones, and 4 strays."""
    known = [text for topic in KNOWN for text in about(topic, 30, 20)]
    return [*known, *about("helmet", 24), *about("weather", 12), "zebra", "quartz", "violin", "nebula"]
