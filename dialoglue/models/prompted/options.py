"""The keys of the families that prompt a language model. docs/prompted.md explains them."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from dialoglue.models.encoder.options import IntentOptions, SlotOptions
from dialoglue.models.options import Options
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_text
from dialoglue.support.hub import encoder_revision
from dialoglue.types import Record

SHIPPED = Path(str(files(__package__) / "templates" / "prompt.jinja"))


def is_inline(template: str) -> bool:
    """Tell whether it is a template's text, and not its path."""
    return "{{" in template or "\n" in template


def template_source(template: str) -> str:
    return template if is_inline(template) else read_text(Path(template) if template else SHIPPED)


class Template:
    """It runs in Jinja's sandbox, since a stored model brings its own."""

    def __init__(self, source: str) -> None:
        from jinja2 import StrictUndefined, TemplateSyntaxError, meta
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        try:
            self._compiled = jinja.from_string(source)
        except TemplateSyntaxError as error:
            raise InputError(f"The template, line {error.lineno}: this is not valid Jinja ({error.message}).") from None
        self._used = meta.find_undeclared_variables(jinja.parse(source))
        if "text" not in self._used:
            raise InputError(f"The template never shows the row. Add {{{{ text }}}}, as in {SHIPPED}.")

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self._compiled.render(variables).strip()
        except Exception as error:  # A template's expressions can raise anything.
            raise InputError(f"The template fails: {error}. Its variables are {', '.join(variables)}.") from None


URL_VARIABLE, KEY_VARIABLE = "OPENAI_BASE_URL", "OPENAI_API_KEY"
_WITHOUT_EFFECT_ON_REPLIES = ("workers", "timeout", "retries")


def default_url() -> str:
    return os.environ.get(URL_VARIABLE, "").strip().rstrip("/")


class PromptOptions(Options):
    """Which model is asked, and how."""

    url: Annotated[str, Field(default_factory=default_url, validate_default=True)]
    name: str = ""
    examples: NonNegativeInt = 10
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    template: str = ""
    replies: Literal["auto", "json", "plain"] = "auto"
    structured: bool = True
    reply_tokens: PositiveInt = 256
    context_tokens: NonNegativeInt = 0
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    workers: Annotated[int, Field(ge=1, le=256)] = 8
    timeout: PositiveFloat = 120.0
    retries: NonNegativeInt = 6
    price_in: NonNegativeFloat | None = None
    price_out: NonNegativeFloat | None = None
    dry_run: bool = False

    @property
    def is_local(self) -> bool:
        return bool(self.name) and not self.url

    @property
    def wants_json(self) -> bool:
        """Tell whether to ask for JSON. The models that run on a laptop seldom write it well, and T5 has no braces."""
        return self.replies == "json" or (self.replies == "auto" and not self.is_local)

    @cached_property
    def template_source(self) -> str:
        """Read once, so that a run's identity and its prompts cannot be of two versions of the file."""
        return template_source(self.template)

    @property
    def template_sha256(self) -> str:
        return hashlib.sha256(self.template_source.encode(errors="replace")).hexdigest()

    @cached_property
    def revision(self) -> str | None:
        """Give what pins a local model's weights."""
        if not self.is_local:
            return None
        try:
            return encoder_revision(self.name)
        except InputError as error:
            is_lost = self.name.startswith((".", "/", "~")) and not Path(self.name).is_dir()
            cause = "there is no such folder" if is_lost else str(error).partition(". ")[0]
            raise InputError(
                f"Unknown model {self.name!r}: {cause}. Without a server, `options['name']` is a Hugging Face id "
                "such as google/flan-t5-base, or a folder. For a server's model, add `options['url']`."
            ) from None

    def identity(self) -> Record:
        kept = {key: value for key, value in super().identity().items() if key not in _WITHOUT_EFFECT_ON_REPLIES}
        return kept | {"template": self.template_sha256, "revision": self.revision}

    def to_json(self) -> Record:
        """Write a template's text in place of its path, so that a stored model does not need the file."""
        return super().to_json() | ({"template": self.template_source} if self.template else {})

    @field_validator("url")
    @classmethod
    def _is_a_plain_address(cls, url: str) -> str:
        """Refuse all but a plain address. No message repeats it, since it may hold a secret."""
        parts = urlsplit(url := url.strip().rstrip("/"))
        if "@" in url or parts.query or parts.fragment:
            raise InputError(
                f"it is stored with results, so it can hold no user, password or query. Put a key in {KEY_VARIABLE}."
            )
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise InputError(f"write it, or {URL_VARIABLE}, in full, such as http://127.0.0.1:8000/v1.")
        return url.removesuffix("/chat/completions")

    @field_validator("template")
    @classmethod
    def _is_a_file_or_a_text(cls, template: str) -> str:
        if template and not is_inline(template) and not Path(template).is_file():
            raise InputError(f"{template!r:.100} is no file. Give the path of a Jinja template.")
        return template


class IntentPromptOptions(PromptOptions):
    shortlist: NonNegativeInt = 0


class StatePromptOptions(PromptOptions):
    history: NonNegativeInt = 3


class CascadeOptions(PromptOptions):
    """It is mixed with the encoder family's options, which train the first model."""

    sure: Annotated[float, Field(ge=0, le=1)] = 0.8
    candidates: Annotated[int, Field(ge=2)] = 5
    _before_refit: Record | None = None

    @property
    def before_refit(self) -> Record | None:
        """Give the training of the model that was scored, whose calibration and threshold a refit takes over."""
        return self._before_refit

    def for_refit(self, training: Record) -> Self:
        options = super().for_refit(training).model_copy()
        options._before_refit = training
        return options


class IntentCascadeOptions(CascadeOptions, IntentOptions):
    pass


class JointCascadeOptions(CascadeOptions, SlotOptions):
    pass
