"""Which files of a Rasa project, or of its data folder, hold NLU data, and for which split."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from dialoglue.data.assistants.files import Files
from dialoglue.data.assistants.rasa import JSON_KEY, MARKDOWN_SECTION, RasaData
from dialoglue.data.faults import Fault
from dialoglue.data.readers.row import Row
from dialoglue.data.split_names import split_named
from dialoglue.support.errors import InputError

_DOMAINS, _CONFIGURATIONS = ("domain.yml", "domain.yaml"), ("config.yml", "config.yaml")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".conll", ".gz", ".in")
_YAML = (".yml", ".yaml")
_TOP_KEY = re.compile(r"""^["']?(\w+)["']?[ \t]*:""", re.MULTILINE)
_OTHER_YAML = {"stories", "rules", "responses", "intents", "flows", "test_cases", "pipeline", "policies"}
_SPLIT_SYMBOL = re.compile(r"""^[ \t-]*intent_split_symbol:\s*["']?([^\s"'#]+)""", re.MULTILINE)
_SPLITS_INTENTS = re.compile(r"^[ \t-]*intent_tokenization_flag:\s*true", re.MULTILINE | re.IGNORECASE)
_FILLERS = {"", "nlu", "data", "set", "examples"}


def is_project(files: Files) -> bool:
    """By the files at its top."""
    names = {str(name): name for name in files.names if len(name.parts) == 1}
    keys = {key for name in _CONFIGURATIONS if name in names for key in _TOP_KEY.findall(files.text(names[name]))}
    return (
        not names.keys().isdisjoint(_DOMAINS)
        or "policies" in keys
        or {"language", "pipeline"} <= keys
        or "assistant_id" in keys
    )


def _is_other_data(files: Files, name: PurePosixPath) -> bool:
    is_for_split = any(split_named(word) for word in _words(str(name)))
    if name.suffix.lower() in _TABLES:
        return is_for_split or len(name.parts) == 1
    return is_for_split and name.suffix.lower() == ".json" and not _holds_nlu(files, name)


def read(files: Files, keep: Collection[Fault]) -> list[Row] | None:
    candidates = files.names
    if not is_project(files):
        if any(_is_other_data(files, name) for name in files.names):
            return None
    elif any(name.parts[0] == "data" and _holds_nlu(files, name) for name in files.names):  # Rasa's default.
        candidates = [name for name in files.names if name.parts[0] in ("data", "tests") or _own_split(name)]
    used = [name for name in candidates if name.parts[0] not in ("models", "results") and _holds_nlu(files, name)]
    used = [name for name in used if name.parts[0] != "train_test_split"] or used  # Rasa's copies of the same rows.
    for name in candidates:
        if name.suffix.lower() in _YAML and name not in used and (name.parts[0] == "data" or "nlu" in str(name)):
            _check_readable(files, name)
    if not used:
        if is_project(files) and not any(_is_other_data(files, name) for name in files.names):
            raise InputError(f"{files.source} is a Rasa project without NLU examples. They belong in its folder data.")
        return None
    read_too: list[PurePosixPath] = []

    def list_file(given: str) -> str | None:
        """Only a file of the project, whatever the path says."""
        wanted = PurePosixPath(given.replace("\\", "/")).parts
        found = [name for name in files.names if name.parts[-len(wanted) :] == wanted[-len(name.parts) :]]
        read_too.extend(found[:1])
        return files.text(found[0]) if found else None

    data = RasaData(files.source, "Rasa project", list_file)
    for name, split in _splits(used).items():
        data.fields = {"split": split} if split else {}
        if name.suffix.lower() == ".json":
            data.read_json(files.where(name), files.json(name), keep)
        else:
            (data.read_yaml if name.suffix.lower() in _YAML else data.read_markdown)(
                files.where(name), files.text(name)
            )
    _take_configuration(files, data)
    data.unused_names["the files"] = _outermost(files.names, {*used, *read_too})
    return data.finish()


def _holds_nlu(files: Files, name: PurePosixPath) -> bool:
    suffix = name.suffix.lower()
    if suffix in _YAML:
        return "nlu" in _TOP_KEY.findall(files.text(name)) and name.stem not in ("endpoints", "credentials")
    if suffix not in (".md", ".json") or name.stem.lower() == "readme":
        return False
    try:
        content = files.text(name)
    except InputError:
        if name.parts[0] == "data" or "nlu" in str(name):
            raise
        return False  # Someone's notes need not be UTF-8.
    return bool(MARKDOWN_SECTION.search(content)) if suffix == ".md" else f'"{JSON_KEY}"' in content


def _check_readable(files: Files, name: PurePosixPath) -> None:
    """A file that is none of Rasa's others may be NLU data whose beginning is damaged."""
    content = files.text(name)
    if not _OTHER_YAML.intersection(_TOP_KEY.findall(content)):
        probe = RasaData(files.source, "Rasa project")
        probe.read_yaml(files.where(name), content)
        if re.search(r"^\s*- intent:.*\n\s*examples:", content, re.MULTILINE):
            raise probe.damaged(files.where(name), "its intents are not under a line 'nlu:'")


def _words(part: str) -> set[str]:
    return {word for word in re.split(r"[\W_]+", part.lower()) if word not in _FILLERS and not word.isdigit()}


def _own_split(name: PurePosixPath) -> str | None:
    """test.yml, test_data.yml and test/a.yml are for testing, but test_drive.yml may well be about test drives."""
    for part in (*name.parts[:-1], name.name.partition(".")[0]):
        words = _words(part)
        if split_named(part):
            return part
        if len(words) == 1 and split_named(word := words.pop()):
            return word
    return "test" if name.parts[0] == "tests" and len(name.parts) > 1 else None


def _splits(names: list[PurePosixPath]) -> dict[PurePosixPath, str | None]:
    loose = {name: [word for word in _words(name.stem) if split_named(word)] for name in names}
    if all(len(words) == 1 for words in loose.values()) and len({words[0] for words in loose.values()}) > 1:
        return {name: _own_split(name) or words[0] for name, words in loose.items()}
    own = {name: _own_split(name) for name in names}
    return {name: split or "train" for name, split in own.items()} if any(own.values()) else own


def _take_configuration(files: Files, data: RasaData) -> None:
    """The default symbol, an underscore, also stands inside the names of single intents."""
    content = "\n".join(files.text(name) for name in files.names if str(name) in _CONFIGURATIONS)
    if _SPLITS_INTENTS.search(content) and (symbol := _SPLIT_SYMBOL.search(content)) and symbol[1] != "_":
        data.vocabulary.joiner, data.vocabulary.is_multi_intent = symbol[1], True


def _outermost(names: list[PurePosixPath], used: set[PurePosixPath]) -> list[str]:
    """A folder stands for its files if none of them was used."""
    busy = {folder for name in used for folder in name.parents}
    return [
        next((f"{folder}/" for folder in reversed(name.parents) if folder not in busy), str(name))
        for name in names
        if name not in used
    ]
