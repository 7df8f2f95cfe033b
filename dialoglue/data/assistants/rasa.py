"""Rasa's NLU data, in YAML or the older JSON and Markdown, and which files of a project hold it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from dialoglue.data.assistants.export import Export, Part
from dialoglue.data.assistants.files import Files, parsing_yaml
from dialoglue.data.formats.markup import RASA_MARKUP, read_entities, slot_name
from dialoglue.data.formats.offsets import convert_offsets
from dialoglue.data.row import Fault, Row, split_named
from dialoglue.data.tables import TABLE_SUFFIXES
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import JSON_LINES, numbered_lines
from dialoglue.types import Record, plain_words
from dialoglue.types.example import ANY_SLOT, Canonical

JSON_KEY = "rasa_nlu_data"
MARKDOWN_SECTION = re.compile(r"^\s*##\s*(intent|synonym|regex|lookup)\s*:(.*)$", re.MULTILINE)
_BROKEN_MARKUP = re.compile(r"""\]\((?!https?:|mailto:|www\.)|\]\{|"entity"\s*:""")
_ITEMS = ("intent", "synonym", "regex", "lookup")
_FALLBACKS = ("out_of_scope", "nlu_fallback")


class _Entity(Part):
    start: int
    end: int
    entity: str
    value: Any = None
    role: str | None = None
    group: str | None = None


class _Example(Part):
    text: str
    intent: str | None = None
    entities: list[_Entity] | None = None


class _Synonym(Part):
    value: str
    synonyms: Sequence[str] = ()


class _Lookup(Part):
    name: str
    elements: list[str] | str


class _Data(Part):
    common_examples: Sequence[_Example] = ()
    intent_examples: Sequence[_Example] = ()
    entity_examples: Sequence[_Example] = ()
    entity_synonyms: Sequence[_Synonym] = ()
    lookup_tables: Sequence[_Lookup] = ()
    regex_features: Sequence[Any] = ()


class RasaData(Export):
    def __init__(self, file_name: object, name: str, list_file: Callable[[str], str | None] = lambda _: None) -> None:
        """Start with no examples.

        `list_file` gives the content of a file that a lookup table names, if the project has it.
        """
        super().__init__(file_name, name)
        self.vocabulary.joiner = "+"
        self.fields: Record = {}
        """Those that the rows of the file being read all have."""
        self._list_file = list_file

    @property
    def _is_held_out(self) -> bool:
        return split_named(self.fields.get("split")) in ("validation", "test")

    def list_values(self, entity: str, values: Iterable[str]) -> None:
        if self._is_held_out:
            self.unused_names["the lookup lists in validation or test files:"].append(entity)
        else:
            super().list_values(entity, values)

    def define(self, entity: str, value: str, phrases: Iterable[str]) -> None:
        if self._is_held_out:
            self.vocabulary.held_out_synonyms |= dict.fromkeys(map(plain_words, phrases), value.strip())
        else:
            super().define(entity, value, phrases)

    def read_yaml(self, where: str, content: str) -> None:
        for key, section in _pairs(_compose(where, content)):
            if key == "nlu" and section.value not in ("", "null", "~"):
                self._read_items(where, section)
            elif key not in ("nlu", "version"):
                self.unused_names["the sections"].append(key)

    def _read_items(self, where: str, section: Any) -> None:
        if section.id != "sequence":
            raise self.damaged(_place(where, section), "nlu is not a list")
        for node in dict.fromkeys(section.value):
            entry, place = dict(_pairs(node)), _place(where, node)
            if len(entry) < len(_pairs(node)):
                raise self.damaged(place, "a key is repeated; each item starts with '- '")
            item = next((key for key in _ITEMS if key in entry), None)
            if item is None or entry[item].id != "scalar":
                raise self.damaged(place, "this item names no intent, synonym, regex or lookup")
            examples = entry.get("examples")
            if item == "intent" and (examples is None or examples.id == "mapping"):
                raise InputError(f"{place}: this intent has no list of examples.")
            self.unused["metadata"] += "metadata" in entry
            self._take(item, entry[item].value, [] if examples is None else list(self._lines(where, examples)))

    def read_markdown(self, where: str, content: str) -> None:
        content = re.sub(r"<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), content, flags=re.DOTALL)
        sections: list[tuple[str, str, list[tuple[str, str]]]] = []
        for number, line in numbered_lines(content):
            if heading := MARKDOWN_SECTION.match(line):
                sections.append((heading[1], heading[2].strip(), []))
            elif sections and line.lstrip()[0] in "-*+":
                sections[-1][2].append((f"{where}, line {number}", line.lstrip()[1:].strip()))
            elif sections and sections[-1][0] == "lookup":
                self._list_from_file(sections[-1][1], line.strip())
            elif line.lstrip().startswith("##") and sections:
                raise self.damaged(f"{where}, line {number}", "this heading names no intent, synonym, regex or lookup")
            else:
                self.unused_names["the stray lines at"].append(f"{where}:{number}")
        for section in sections:
            self._take(*section)

    def read_json(self, where: str, content: Any, keep: Collection[Fault]) -> None:
        data = self.checked(dict[str, _Data], {JSON_KEY: content.get(JSON_KEY)}, where)[JSON_KEY]
        rows = []
        for number, example in enumerate([*data.common_examples, *data.intent_examples, *data.entity_examples], 1):
            entities = [entity.model_dump() for entity in example.entities or ()]
            record = {"text": example.text, "label": example.intent, "spans": entities}
            rows.append(Row(f"{where}, example {number}", record))
        convert_offsets(where, rows, trusts="offsets" in keep)
        for row in rows:
            self._add_example(row.where, row.record["text"], row.record["label"], row.record["spans"])
        for synonym in data.entity_synonyms:
            self.define(ANY_SLOT, synonym.value, synonym.synonyms)
        for table in data.lookup_tables:
            if isinstance(table.elements, str):
                self._list_from_file(table.name, table.elements)
            else:
                self.list_values(table.name, table.elements)
        self.unused["regular expressions"] += len(data.regex_features)

    def _lines(self, where: str, examples: Any) -> Iterator[tuple[str, str]]:
        if examples.id == "scalar" and examples.style == ">":
            raise InputError(f"{_place(where, examples)}: '>' joins the examples into one line. Write 'examples: |'.")
        if examples.id == "scalar":
            for number, line in numbered_lines(examples.value):
                place = f"{where}, line {number + examples.start_mark.line + 1}"
                if line.lstrip().startswith("#"):
                    self.unused["comments among the examples"] += 1
                elif line.lstrip().startswith("-"):
                    yield place, line.lstrip()[1:].strip()
                else:
                    raise InputError(f"{place}: this line is not an example. Start each example with '- '.")
            return
        for item in examples.value if examples.id == "sequence" else [examples]:
            text = dict(_pairs(item)).get("text", item)
            if text.id != "scalar":
                raise InputError(f"{_place(where, item)}: this example is not a string. Put it in quotes.")
            self.unused["metadata"] += "metadata" in dict(_pairs(item))
            yield _place(where, text), text.value.strip()

    def _take(self, item: str, name: str, lines: list[tuple[str, str]]) -> None:
        if item == "synonym":
            self.define(ANY_SLOT, name, [line for _, line in lines])
        elif item == "lookup":
            self.list_values(name, [line for _, line in lines])
        elif item == "regex":
            self.unused["regular expressions"] += len(lines)
        elif not lines:
            self.unused_names["the intents without examples:"].append(name)
        else:
            for place, line in lines:
                with located(place):
                    text, entities = read_entities(line, RASA_MARKUP)
                if _BROKEN_MARKUP.search(text):
                    self.left_out["whose markup lacks a bracket or a name"].append(place)
                else:
                    self._add_example(place, text, name, entities)

    def _add_example(self, where: str, text: str, intent: str | None, entities: list[Record]) -> None:
        spans = []
        for entity in entities:
            span = {"slot": slot_name(entity), "start": entity["start"], "end": entity["end"]}
            value = entity.get("value")
            if isinstance(value, Canonical) and value not in ("", text[span["start"] : span["end"]]):
                span["value"] = value
            self.unused["entities' groups"] += entity.get("group") is not None
            self.unused["values that are lists or objects"] += isinstance(value, list | dict)
            self.link(entity["entity"], span["slot"])
            spans.append(span)
        name, _, response = (intent or "").partition("/")
        if name in _FALLBACKS and self.vocabulary.fallback != _FALLBACKS[0]:
            self.vocabulary.fallback, self.vocabulary.fallback_response = name, None
        if response and name == self.vocabulary.fallback:
            self.vocabulary.fallback_response = self.vocabulary.fallback_response or intent
        self.add(where, text, [intent] if intent else None, spans, **self.fields)

    def _list_from_file(self, entity: str, name: str) -> None:
        if (content := self._list_file(name)) is None:
            self.unused_names["the lookup files that are not in the export:"].append(name)
        else:
            self.list_values(entity, content.split("\n"))


def fits_examples(sample: Sequence[Record]) -> bool:
    """Tell whether these records are the list of `common_examples` alone, with an intent and an entity in it."""
    lists = (record["entities"] for record in sample if "intent" in record and isinstance(record.get("entities"), list))
    keys = {"start", "end", "entity"}
    return any(isinstance(entity, dict) and entity.keys() >= keys for entities in lists for entity in entities)


def _compose(where: str, content: str) -> Any:
    """Parse YAML into nodes. Nodes know their lines, and keep a label such as 007 or no as it was typed."""
    import yaml

    with parsing_yaml(where):
        return yaml.compose(content, yaml.BaseLoader)


def _pairs(node: Any) -> list[tuple[str, Any]]:
    return (
        [(key.value, value) for key, value in node.value if key.id == "scalar"] if node and node.id == "mapping" else []
    )


def _place(where: str, node: Any) -> str:
    return f"{where}, line {node.start_mark.line + 1}"


_DOMAINS, _CONFIGURATIONS = ("domain.yml", "domain.yaml"), ("config.yml", "config.yaml")
_OTHER_DATA = (*TABLE_SUFFIXES, *JSON_LINES, ".conll", ".gz", ".in")
_YAML = (".yml", ".yaml")
_TOP_KEY = re.compile(r"""^["']?(\w+)["']?[ \t]*:""", re.MULTILINE)
_OTHER_YAML = {"stories", "rules", "responses", "intents", "flows", "test_cases", "pipeline", "policies"}
_SPLIT_SYMBOL = re.compile(r"""^[ \t-]*intent_split_symbol:\s*["']?([^\s"'#]+)""", re.MULTILINE)
_SPLITS_INTENTS = re.compile(r"^[ \t-]*intent_tokenization_flag:\s*true", re.MULTILINE | re.IGNORECASE)
_FILLERS = {"", "nlu", "data", "set", "examples"}


def is_project(files: Files) -> bool:
    """Tell whether this is a Rasa project, by the files at its top."""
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
    if name.suffix.lower() in _OTHER_DATA:
        return is_for_split or len(name.parts) == 1
    return is_for_split and name.suffix.lower() == ".json" and not _holds_nlu(files, name)


def read(files: Files, keep: Collection[Fault]) -> list[Row] | None:
    candidates = files.names
    if not is_project(files):
        if any(_is_other_data(files, name) for name in files.names):
            return None
    elif any(name.parts[0] == "data" and _holds_nlu(files, name) for name in files.names):  # Rasa's default.
        candidates = [name for name in files.names if name.parts[0] in ("data", "tests") or _named_split(name)]
    used = [name for name in candidates if name.parts[0] not in ("models", "results") and _holds_nlu(files, name)]
    used = [name for name in used if name.parts[0] != "train_test_split"] or used  # Rasa's copies of the same rows.
    for name in candidates:
        if name.suffix.lower() in _YAML and name not in used and (name.parts[0] == "data" or "nlu" in str(name)):
            _check_readable(files, name)
    if not used:
        if is_project(files) and not any(_is_other_data(files, name) for name in files.names):
            raise InputError(
                f"{files.path} is a Rasa project without NLU examples. They belong in its `data` folder. "
                "For a model from its intents and entities alone, name its domain.yml."
            )
        return None
    read_too: list[PurePosixPath] = []

    def list_file(given: str) -> str | None:
        """Read a lookup table's file. It can only be one of the project, whatever the path says."""
        wanted = PurePosixPath(given.replace("\\", "/")).parts
        found = [name for name in files.names if name.parts[-len(wanted) :] == wanted[-len(name.parts) :]]
        read_too.extend(found[:1])
        return files.text(found[0]) if found else None

    data = RasaData(files.path, "Rasa project", list_file)
    for name, split in _splits(used).items():
        data.fields = {"split": split} if split else {}
        if name.suffix.lower() == ".json":
            data.read_json(files.where(name), files.json(name), keep)
        elif name.suffix.lower() in _YAML:
            data.read_yaml(files.where(name), files.text(name))
        else:
            data.read_markdown(files.where(name), files.text(name))
    _take_configuration(files, data)
    if all(split_named(split) in ("validation", "test") for split in _splits(used).values()):
        read_too += [name for name in files.names if str(name) in _DOMAINS]  # It is then the task's schema.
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
    """Refuse damaged NLU data. A file that is none of Rasa's others may be NLU data whose beginning is damaged."""
    content = files.text(name)
    if not _OTHER_YAML.intersection(_TOP_KEY.findall(content)):
        probe = RasaData(files.path, "Rasa project")
        probe.read_yaml(files.where(name), content)
        if re.search(r"^\s*- intent:.*\n\s*examples:", content, re.MULTILINE):
            raise probe.damaged(files.where(name), "its intents are not under a line 'nlu:'")


def _words(part: str) -> set[str]:
    return {word for word in re.split(r"[\W_]+", part.lower()) if word not in _FILLERS and not word.isdigit()}


def _named_split(name: PurePosixPath) -> str | None:
    """Give the split that a file's path names, if any.

    test.yml, test_data.yml and test/a.yml are for testing, but test_drive.yml may well be about test drives.
    """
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
        return {name: _named_split(name) or words[0] for name, words in loose.items()}
    named = {name: _named_split(name) for name in names}
    return {name: split or "train" for name, split in named.items()} if any(named.values()) else named


def _take_configuration(files: Files, data: RasaData) -> None:
    """Take the symbol that joins intents from the project's configuration.

    The default symbol, an underscore, also stands inside the names of single intents.
    """
    content = "\n".join(files.text(name) for name in files.names if str(name) in _CONFIGURATIONS)
    if _SPLITS_INTENTS.search(content) and (symbol := _SPLIT_SYMBOL.search(content)) and symbol[1] != "_":
        data.vocabulary.joiner, data.vocabulary.is_multi_intent = symbol[1], True


def _outermost(names: list[PurePosixPath], used: set[PurePosixPath]) -> list[str]:
    """Name the files that were not used. A folder stands for its files if none of them was used."""
    busy = {folder for name in used for folder in name.parents}
    return [
        next((f"{folder}/" for folder in reversed(name.parents) if folder not in busy), str(name))
        for name in names
        if name not in used
    ]
