"""An example and the schema of its task."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from dialoglue.types.spans import Span
from dialoglue.types.states import Service, domain_of

Record = dict[str, Any]
"""An example or a prediction as it stands in a JSON Lines file."""
Canonical = str | int | float | bool
"""The one form in which an assistant's code gets a slot's value, however it was said."""
ANY_SLOT = ""


def plain_words(text: str) -> str:
    """Put words in lower case, with single spaces and composed accents. `text_key` says if two texts are the same."""
    if text.isascii() and text.isprintable() and "  " not in text:  # The same rule, twice as fast.
        return text.lower().strip()
    return " ".join(unicodedata.normalize("NFC", text.lower()).split())


def is_blank(text: str) -> bool:
    """Tell whether nothing in a text can be seen, zero-width characters included."""
    if text[:1].isalnum():
        return False
    return all(character.isspace() or unicodedata.category(character) in ("Cc", "Cf") for character in text)


@dataclass(frozen=True, slots=True)
class Example:
    """One row of a task.

    Args:
        id: The row's id, which is unique within its split.
        text: What the user said.
        context: The rest of the input, which depends on the kind, such as the system's turn.
        domain: The row's domain, which a model never gets.
        target: The gold: a label, a frame with `spans` and `label` or `labels`, a tree or a state. It is None in the
            rows to predict.
        span_values: The canonical value, or None, for each of the target's spans. It is empty if none has one.
        conversation: The id of the logged conversation that the row is from. It is only used to find copies.

    Examples:
        >>> dialoglue.Example("0", "Where can I park?", target="find_dock").without_answers().target is None
        True
    """

    id: str
    text: str
    context: Mapping[str, Any] = field(default_factory=dict)
    domain: str | None = None
    target: Any = None
    span_values: tuple[Canonical | None, ...] = field(default=(), kw_only=True, repr=False)
    conversation: str | None = field(default=None, kw_only=True, repr=False, compare=False)

    @property
    def system(self) -> str:
        """Give what the system said just before the text, which is empty if the row does not say."""
        return self.context.get("system", "")

    def without_system(self) -> "Example":
        """Give the row as if nothing had been said before it."""
        if "system" not in self.context:
            return self
        return replace(self, context={key: value for key, value in self.context.items() if key != "system"})

    def without_domain(self) -> "Example":
        """Give the row as a model trains on it: the domain often gives the answer away."""
        return replace(self, domain=None)

    def without_answers(self) -> "Example":
        """Give the row as a model is tested on it."""
        return replace(self, domain=None, target=None, span_values=())


@dataclass(frozen=True)
class Schema:
    """What a model may know of a task besides its rows.

    Args:
        kind: The shape of its targets, such as `intent`.
        labels: The intents or classes.
        slots: Each slot's description by its name.
        out_of_scope: The label, if any, that means "none of the others".
        values: The choices of each categorical slot of a dialogue state.
        spoken: By slot and value, the words for a value that people do not say as it is written.
        variants: The other values or labels that count as right for a gold one.
        metrics: The task's official metrics, with the main one first, where they are not the kind's.
        positive: The label whose F1 is the metric `f1` of a classification task.
        descriptions: The descriptions of labels, by label.
        synonyms: By slot, the canonical value of each phrase in lower case. Those under `""` hold for every slot.
        lookups: By slot, values to train on besides those in the rows.
        services: The services of a schema-guided task, each with its `description` and those of its `intents`.
        assistant_intents: For an imported assistant's combined intents, such as `rent+pay`, the labels that each stands
            for.
        tools: The functions that its logs or its schema file declare, by their names and as OpenAI defines them.
        intent_slots: The slots that each intent takes, where that is declared. Any other intent may take all.
        is_bare: Whether the task has no training rows, so that a model knows only the schema.
        is_of_test_rows: Whether the names were read from the test rows, since neither training rows nor a card gave
            any.
        is_user_task: Whether the task is a user's and not built in. Its metrics then charge for the false or
            unreadable predictions that a benchmark's published ones ignore.
        has_system: In a trained model's schema, whether the model has trained on rows with the system's turn.

    Examples:
        >>> "find_dock" in dialoglue.load_task("demo-intents").schema.labels
        True
    """

    kind: str
    labels: tuple[str, ...] = ()
    slots: Mapping[str, str] = field(default_factory=dict)
    out_of_scope: str | None = None
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    spoken: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    metrics: tuple[str, ...] = ()
    positive: str | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    synonyms: Mapping[str, Mapping[str, Canonical]] = field(default_factory=dict, kw_only=True)
    lookups: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)
    services: Mapping[str, Service] = field(default_factory=dict, kw_only=True)
    assistant_intents: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)
    tools: Mapping[str, Record] = field(default_factory=dict, kw_only=True)
    intent_slots: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)
    is_bare: bool = field(default=False, kw_only=True)
    is_of_test_rows: bool = field(default=False, kw_only=True)
    is_user_task: bool = field(default=False, kw_only=True)
    has_system: bool = field(default=False, kw_only=True)

    def to_json(self) -> Record:
        """Write the schema as models and runs store it."""
        optional = {one.name for one in fields(self) if one.kw_only}
        return {key: value for key, value in asdict(self).items() if value or key not in optional}

    def label_for(self, answer: object) -> str | None:
        """Find the label that an answer is, or counts as."""
        own = (label for label in self.labels if label == answer)
        return next(own, None) or next((label for label, others in self.variants.items() if answer in others), None)

    def slots_for(self, prediction: Record) -> list[str]:
        """List the slots that a prediction's intent takes, or any of its several."""
        labels = prediction.get("labels") or [prediction.get("label")]
        return list(dict.fromkeys(slot for label in labels for slot in self.intent_slots.get(label or "", self.slots)))

    def narrowed(self, labels: Collection[str], slots: Collection[str]) -> "Schema":
        """Keep only these labels and slots, such as those of a domain."""
        domains = set(map(domain_of, slots))
        return replace(
            self,
            services={name: replace(one, is_seen=None) for name, one in self.services.items() if name in domains},
            labels=tuple(sorted(labels)),
            slots={slot: self.slots.get(slot, "") for slot in sorted(slots)},
            out_of_scope=self.out_of_scope if self.out_of_scope in labels else None,
            values={slot: values for slot, values in self.values.items() if slot in slots},
            synonyms={slot: table for slot, table in self.synonyms.items() if slot in slots or slot == ANY_SLOT},
            lookups={slot: values for slot, values in self.lookups.items() if slot in slots},
            spoken={slot: words for slot, words in self.spoken.items() if slot in slots},
            descriptions={label: words for label, words in self.descriptions.items() if label in labels},
            intent_slots={
                label: [slot for slot in own if slot in slots]
                for label, own in self.intent_slots.items()
                if label in labels
            },
        )


@dataclass(frozen=True, slots=True)
class LabelSet:
    """Any number of distinct labels, and the spans where the data has slots."""

    labels: tuple[str, ...]
    spans: tuple[Span, ...] = ()
    lists_spans: bool = field(default=False, compare=False)
    """Whether its record has the field, even as an empty list."""
