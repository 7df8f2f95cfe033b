"""A missing library is named with a command that installs it, and never installs a package called dialoglue."""

import shlex
import sys
from pathlib import Path

import pytest

from dialoglue.support import requirements
from dialoglue.support.errors import InputError


def command_in(message):
    return shlex.split(str(message).splitlines()[-1])


def hide(monkeypatch, *modules):
    monkeypatch.setattr(requirements, "find_spec", lambda name: None if name in modules else object())


def test_an_extra_is_installed_by_its_libraries_into_this_python(monkeypatch):
    hide(monkeypatch, "uvicorn")
    with pytest.raises(InputError, match="A server needs uvicorn, which is not installed") as refusal:
        requirements.require_extra("serve", "A server", "fastapi", "uvicorn")
    python, *words = command_in(refusal.value)
    assert Path(python) == Path(sys.executable) and words[:3] == ["-m", "pip", "install"]
    assert [word.partition(">=")[0] for word in words[3:]] == ["fastapi", "httptools", "python-multipart", "uvicorn"]
    assert '"uvicorn>=' in str(refusal.value), "a bare > would redirect"


def test_an_environment_without_pip_gets_the_command_of_uv(monkeypatch):
    hide(monkeypatch, "pip")
    monkeypatch.setattr(requirements.shutil, "which", lambda name: name)
    assert command_in(requirements.install_command(["a"]))[:5] == ["uv", "pip", "install", "a", "--python"]


def test_no_extra_leads_back_to_dialoglue():
    assert "pytest" in (names := requirements.declared("dev")) and "dialoglue" not in names


def test_a_missing_dependency_is_named_by_its_library(cli, monkeypatch):
    def lacking(module):
        def check(task):
            raise ModuleNotFoundError(name=module)

        monkeypatch.setattr("dialoglue.cli.data.check_files", check)
        outcome = cli("check", "demo-intents")
        assert outcome.code == 2 and f"needs {module}," in outcome.err
        return outcome.err

    assert command_in(lacking("sklearn.svm"))[-1].startswith("scikit-learn>=")
    assert command_in(lacking("torch"))[-1].startswith("torch>=")
    assert "pip" not in lacking("their_module")
