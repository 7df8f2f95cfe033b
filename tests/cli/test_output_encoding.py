import io
import json
import sys

import pytest

from dialoglue.cli import main

THAI = "ขอเช่าจักรยาน"


def in_code_page(monkeypatch, *arguments):
    """The bytes of both streams, opened as Windows opens them when they are redirected."""
    streams = {name: io.TextIOWrapper(io.BytesIO(), encoding="cp1252") for name in ("stdout", "stderr")}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        for name, stream in streams.items():
            patch.setattr(sys, name, stream)
        main([str(argument) for argument in arguments])
    for stream in streams.values():
        stream.flush()
    return [stream.buffer.getvalue().decode("utf-8") for stream in streams.values()]


def test_records_are_utf8_whatever_the_code_page(monkeypatch, tmp_path):
    (tmp_path / "train.csv").write_text(f"text,label\n{THAI},rent\nbye,leave\n", encoding="utf-8")
    (tmp_path / "test.csv").write_text(f"text,label\n{THAI}!,rent\n", encoding="utf-8")
    out, _ = in_code_page(monkeypatch, "export", tmp_path, "--split", "test")
    assert THAI in out
    assert json.loads(out)["text"] == f"{THAI}!"


def test_errors_are_utf8_whatever_the_code_page(monkeypatch):
    _, err = in_code_page(monkeypatch, "check", THAI)
    assert THAI in err
