"""The keys of the families that prompt a language model. The manual's table is made of their descriptions."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from dialoglue.kinds.replies import structure_in
from dialoglue.models.encoder.options import IntentOptions, SlotOptions
from dialoglue.models.options import Options
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_text
from dialoglue.support.hub import GatedError, encoder_revision
from dialoglue.types import Record

SHIPPED = Path(str(files(__package__) / "templates" / "prompt.jinja"))
SHIPPED_FOR_TOOLS = SHIPPED.with_name("tools.jinja")


def is_inline(template: str) -> bool:
    """Tell whether it is a template's text, and not its path."""
    return "{{" in template or "\n" in template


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
_SET_BY_OTHER_KEYS = ("model", "messages", "tools", "response_format", "stream", "n")


def default_url() -> str:
    return os.environ.get(URL_VARIABLE, "").strip().rstrip("/")


class PromptOptions(Options):
    """Which model is asked, and how."""

    has_calls_as_targets: ClassVar[bool] = False

    url: Annotated[str, Field(default_factory=default_url, validate_default=True)]
    """The address of an OpenAI-compatible server, by default `OPENAI_BASE_URL`. Set it empty to run a local model."""
    name: str = ""
    """The model's name on the server. For a local model, a Hugging Face id or a folder."""
    examples: NonNegativeInt = 10
    """How many of the nearest training rows a prompt shows."""
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The encoder that finds the nearest training rows."""
    template: str = ""
    """The prompt's Jinja template, as a path or as text."""
    replies: Literal["auto", "json", "plain", "tools"] = "auto"
    """How the model is asked to answer: in `json`, in a `plain` line, or by calling `tools`. With `auto`, a server
    gives JSON and a local model a line."""
    structured: bool = True
    """Constrain replies to the task's labels and slots, where the model allows it."""
    reply_tokens: PositiveInt = 256
    """The most tokens in a reply. A reasoning model needs thousands."""
    context_tokens: NonNegativeInt = 0
    """A limit on a local model's context, in tokens (0 for the model's own, or 2,048 if it has none)."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    """The sampling temperature of a server. Above 0, the run's seed is sent too."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Further keys for each request, as a table or JSON, such as `{"reasoning_effort": "low"}`."""
    omit: list[str] = Field(default_factory=list)
    """The keys to leave out of each request, such as `temperature,seed`."""
    workers: Annotated[int, Field(ge=1, le=256)] = 8
    """How many requests are sent at once. For a local model, the largest batch."""
    timeout: PositiveFloat = 120.0
    """The seconds to wait for a reply."""
    retries: NonNegativeInt = 6
    """How often a failed request is repeated."""
    price_in: NonNegativeFloat | None = None
    """The price of a million prompt tokens, from which the cost is computed."""
    price_out: NonNegativeFloat | None = None
    """The price of a million reply tokens."""
    dry_run: bool = False
    """Show one prompt and an estimate of the run's tokens and cost, and send nothing."""

    @property
    def is_local(self) -> bool:
        return bool(self.name) and not self.url

    @property
    def wants_json(self) -> bool:
        """Tell whether to ask for JSON. The models that run on a laptop seldom write it well, and T5 has no braces."""
        return self.replies == "json" or (self.replies == "auto" and not self.is_local)

    @property
    def wants_calls(self) -> bool:
        return self.replies == "tools" or self.has_calls_as_targets

    @property
    def sends_tools(self) -> bool:
        """Tell whether a request has the tools. If not, a prompt that wants calls lists them."""
        return self.wants_calls and not self.is_local and self.replies in ("auto", "tools")

    @cached_property
    def template_source(self) -> str:
        """Read once, so that a run's identity and its prompts cannot be of two versions of the file."""
        if is_inline(self.template):
            return self.template
        return read_text(Path(self.template or (SHIPPED_FOR_TOOLS if self.wants_calls else SHIPPED)))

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
        except GatedError:
            raise
        except InputError as error:
            is_lost = self.name.startswith((".", "/", "~")) and not Path(self.name).is_dir()
            cause = "there is no such folder" if is_lost else str(error).partition(". ")[0]
            raise InputError(
                f"Unknown model {self.name!r}: {cause}. Without a server, `options['name']` is a Hugging Face id "
                "such as google/flan-t5-base, or a folder. For a server's model, add `options['url']`."
            ) from None

    def identity(self) -> Record:
        ignored = {*_WITHOUT_EFFECT_ON_REPLIES, *(key for key in ("extra_body", "omit") if not getattr(self, key))}
        kept = {key: value for key, value in super().identity().items() if key not in ignored}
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
                "the URL is stored with results, so it can hold no user, password or query. "
                f"Put a key in {KEY_VARIABLE}."
            )
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise InputError(f"write the full URL, here or in {URL_VARIABLE}, such as http://127.0.0.1:8000/v1.")
        return url.removesuffix("/chat/completions")

    @field_validator("extra_body", "omit", mode="before")
    @classmethod
    def _names_keys_of_a_request(cls, given: Any, info: ValidationInfo) -> Any:
        keys = structure_in(given)
        if isinstance(keys, str) and info.field_name == "omit":
            keys = keys.replace(",", " ").split()
        elif isinstance(keys, str):
            raise InputError(
                'write it as JSON, such as {"reasoning_effort": "low"}, and in a shell within single quotes.'
            )
        if isinstance(keys, dict | list) and (own := [key for key in _SET_BY_OTHER_KEYS if key in keys]):
            raise InputError(
                f"dialoglue sets {own[0]!r} from other options, such as `options['structured']`. Leave that key out."
            )
        return keys

    @field_validator("template")
    @classmethod
    def _is_a_file_or_a_text(cls, template: str) -> str:
        if template and not is_inline(template) and not Path(template).is_file():
            raise InputError(f"{template!r:.100} is not a file. Give the path of a Jinja template.")
        return template


class IntentPromptOptions(PromptOptions):
    shortlist: NonNegativeInt = 0
    """List only this many intents in a prompt, those nearest to the text (0 for all)."""


class StatePromptOptions(PromptOptions):
    history: NonNegativeInt = 3
    """How many earlier exchanges a prompt shows."""


class CallsPromptOptions(StatePromptOptions):
    has_calls_as_targets = True

    history: NonNegativeInt = 10


class CascadeOptions(PromptOptions):
    """It is mixed with the encoder family's options, which train the first model."""

    sure: Annotated[float, Field(ge=0, le=1)] = 0.8
    """A row goes to the language model if the encoder's confidence is below this."""
    candidates: Annotated[int, Field(ge=2)] = 5
    """How many of the likeliest intents the language model picks among."""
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
