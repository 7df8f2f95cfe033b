"""The bodies of requests and replies, as the OpenAPI page shows them."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from dialoglue.models.trained import DEFAULT_RANKING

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
