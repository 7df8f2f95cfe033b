import gc
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from dialoglue.cli import main
from helpers.tiny_encoders import build_encoder
from helpers.toy_tasks import write_card, write_parse_task

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
# With torch and whole data sets alive, the default spends a fifth of the suite on looking for cycles.
gc.set_threshold(100_000, 20, 20)
_SLOW_FIXTURES = {"mirror", "tiny_encoder"}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: trains an encoder, reads real data or starts processes")
    config.addinivalue_line("markers", "exhaustive: rescores a stored result beyond the sample")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        own = tmp_path_factory.getbasetemp()  # Workers share the converted data sets.
        patch.setenv("DIALOGLUE_HOME", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "home"))
        patch.setenv("ACCELERATE_USE_CPU", "1")
        yield


def _folder_from(variable, content):
    if value := os.environ.get(variable):
        return Path(value).resolve()
    reason = f"needs real data: set {variable} to {content}"
    if os.environ.get("DIALOGLUE_REQUIRE_DATA") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def mirror():
    return _folder_from("DIALOGLUE_MIRROR", "a folder that mirrors the data sets")


@pytest.fixture(scope="session")
def oracle(mirror):
    return _folder_from("DIALOGLUE_ORACLE", "the folder of expected values from DialoGLUE's scripts")


@pytest.fixture(scope="session")
def unpacked_glue(mirror):
    return _folder_from("DIALOGLUE_GLUE", "a folder with the unpacked archives in glue/ and superglue/")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """Gives the folder of a randomly initialised encoder of any tested architecture."""
    root = tmp_path_factory.mktemp("encoders")

    def folder(architecture="bert"):
        if not (root / architecture).exists():
            build_encoder(architecture, root / architecture)
        return str(root / architecture)

    return folder


@pytest.fixture(scope="session")
def parse_card(tmp_path_factory):
    return write_parse_task(tmp_path_factory.mktemp("parse"))


@pytest.fixture
def make_card(tmp_path):
    return lambda *arguments, **keywords: write_card(tmp_path, *arguments, **keywords)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def records(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Outcome(ending.value.code, *capsys.readouterr())

    return invoke
