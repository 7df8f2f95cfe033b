"""The bodies of requests and replies, as the OpenAPI page shows them, and predictions in Rasa's form."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from dialoglue.metrics.confidence import label_confidence
from dialoglue.models.trained import DEFAULT_RANKING
from dialoglue.support.notices import warn
from dialoglue.types import Record

LARGEST_BODY = 1_000_000
MOST_INPUTS = 1_000


class PredictRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, json_schema_extra={"examples": [{"inputs": ["Where can I park?"]}]}
    )

    inputs: Annotated[
        list[Any],
        Field(
            max_length=MOST_INPUTS,
            description="Texts, or records with `text`. A tracker takes a dialogue's turns, or a `previous_state`.",
        ),
    ]
    top: Annotated[int, Field(ge=1, description="The length of each ranking of labels.")] = DEFAULT_RANKING
    threshold: Annotated[float | None, Field(ge=0, le=1, description="Abstain below this confidence.")] = None


class PredictReply(BaseModel):
    predictions: list[dict[str, Any]]
    warnings: Annotated[list[str], Field(description="Only if there are any, as of an unknown script.")] = []


class ParseRequest(BaseModel):
    """Rasa's clients also send `message_id` and `token`, which are not used."""

    model_config = ConfigDict(strict=True)

    text: Annotated[str, Field(examples=["Where can I park?"])]


class Intent(BaseModel):
    name: str | None
    confidence: float


class Entity(BaseModel):
    entity: str
    start: int
    end: int
    value: Any
    role: str | None = None
    confidence_entity: float | None = None
    extractor: str


class ParseReply(BaseModel):
    text: str
    intent: Intent
    entities: list[Entity]
    intent_ranking: list[Intent]
    warnings: list[str] = []


class Health(BaseModel):
    status: str
    kind: str
    model: str
    packaged: bool
    version: str


class Refusal(BaseModel):
    detail: str


RANKED = 10
"""As many intents as Rasa's classifiers rank."""
_PAYLOAD = re.compile(
    r"\s*/(?P<intent>[^\s{@]+)(?:@(?P<confidence>[01](?:\.\d+)?))?\s*(?P<entities>\{.*\}\s*)?", re.DOTALL
)


def of_payload(text: str) -> ParseReply | None:
    """A button sends its intent and entities outright, as in /inform{"city": "Oslo"}, and no model reads that."""
    if not (match := _PAYLOAD.fullmatch(text)):
        return None
    given: Record = {}
    try:
        given = from_json(match["entities"] or "{}", allow_inf_nan=False)
    except ValueError as error:  # As in Rasa, the intent stands without them.
        warn(f"The payload's entities are not JSON ({error}), so they are left out.")
    start, end = match.span("entities")
    entities = [
        Entity(entity=name, start=start, end=end, value=value, extractor="dialoglue")
        for name, values in given.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    intent = Intent(name=match["intent"], confidence=min(float(match["confidence"] or 1), 1))
    return ParseReply(text=text, intent=intent, entities=entities, intent_ranking=[intent])


def of_frame(text: str, frame: Record, *, roles: bool) -> ParseReply:
    """`frame` is a prediction as `Kind.as_frame` gives it."""
    name, confidence = frame.get("label"), label_confidence(frame)
    intent = Intent(name=name, confidence=0.0 if name is None else 1.0 if confidence is None else confidence)
    ranking = [
        Intent(name=one["label"], confidence=one["score"]) for one in frame.get("ranking", ()) if one["label"] != name
    ]
    return ParseReply(
        text=text,
        intent=intent,
        entities=[_entity(text, span, roles) for span in frame.get("spans") or () if span.get("start") is not None],
        intent_ranking=([] if name is None else [intent, *ranking])[:RANKED],
    )


def _entity(text: str, span: Record, roles: bool) -> Entity:
    entity, _, role = span["slot"].rpartition(".")
    names = {"entity": entity, "role": role} if roles and entity and role else {"entity": span["slot"]}
    sureness = {"confidence_entity": span["confidence"]} if "confidence" in span else {}
    value = span.get("value", text[span["start"] : span["end"]])
    return Entity(start=span["start"], end=span["end"], value=value, extractor="dialoglue", **names, **sureness)
