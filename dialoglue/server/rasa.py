"""Predictions as Rasa's NLU gives them, for an assistant that asks `serve` in its place."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

from dialoglue.kinds.intent import RASA_FALLBACK
from dialoglue.kinds.parse import predicted_tree
from dialoglue.metrics.confidence import label_confidence
from dialoglue.models.trained import TrainedModel
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import Record, Schema
from dialoglue.types.spans import word_offsets

_RANKED = 10
"""As many intents as Rasa's classifiers rank."""
_PAYLOAD = re.compile(
    r"\s*/(?P<intent>[^\s{@]+)(?:@(?P<confidence>[01](?:\.\d+)?))?\s*(?P<entities>\{.*\}\s*)?", re.DOTALL
)
_RETRIEVAL = re.compile(r"([^/]+)/[^/]+")
"""A retrieval intent with its response key, such as faq/hours."""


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
    response_selector: dict[str, Any] = {}
    warnings: list[str] = []


def parse(model: TrainedModel, text: str, system: str | None, *, roles: bool, threshold: float | None) -> ParseReply:
    """Answer a text as Rasa's NLU does. An intent of less confidence than the threshold gives way to the fallback."""
    schema = model.schema
    if schema.kind not in ("intent", "slots", "multilabel", "parse"):
        raise InputError(f"A model for {schema.kind} has no intents or entities to give. Use /predict.")
    if reply := _of_payload(text, schema):
        return reply
    # A retrieval intent is as likely as all its responses together, so each needs its score.
    top = len(schema.labels) if _retrieval_intents(schema) else _RANKED
    (prediction,) = model.predict_unmarked([{"text": text, "system": system}], top=top)
    reply = of_prediction(prediction, schema, roles=roles)
    if threshold is None or not schema.labels:
        return reply
    if "confidence" not in prediction:
        raise InputError(f"This model for {schema.kind} gives no confidence. Leave out `threshold=`.")
    if reply.intent.confidence < threshold and reply.intent.name != RASA_FALLBACK:
        # Rasa's FallbackClassifier gives the threshold as the confidence, and its actions read the rest of the ranking.
        reply.intent = Intent(name=RASA_FALLBACK, confidence=threshold)
        reply.intent_ranking = [reply.intent, *(one for one in reply.intent_ranking if one.name != RASA_FALLBACK)]
    return reply


def of_prediction(prediction: Record, schema: Schema, *, roles: bool) -> ParseReply:
    """Put a prediction's intent and spans in Rasa's form."""
    text, frame = prediction["text"], _as_frame(prediction, schema)
    name, confidence = frame.get("label"), label_confidence(frame)
    scores = {} if name is None else {_name_for([name], schema): 1.0 if confidence is None else confidence}
    for entry in frame.get("ranking", ()) if scores else ():
        scores.setdefault(_name_for([entry["label"]], schema), entry["score"])
    entities = [_entity(text, span, roles) for span in frame.get("spans") or () if span.get("start") is not None]
    return _reply(text, scores, entities, schema)


def _as_frame(prediction: Record, schema: Schema) -> Record:
    """Give a prediction with at most one `label`, and any `spans`.

    Several intents are joined to one. A tree gives its root, and a span for each bracket below it.
    """
    if schema.kind == "multilabel":
        labels = prediction["labels"]
        return prediction | {"label": None if labels is None else _name_for(labels, schema)}
    if schema.kind != "parse":
        return prediction
    tree, text = predicted_tree(prediction), prediction["text"]
    if tree is None or len(word_offsets(text)) != len(tree.words):
        return {}
    return prediction | {"label": tree.root, "spans": [span._asdict() for span in tree.spans_in(text)]}


def _name_for(labels: list[str], schema: Schema) -> str:
    """Name some labels as the assistant's domain does, to which rent+pay and pay+rent are two intents."""
    known = (name for name, own in schema.assistant_intents.items() if set(own) == set(labels))
    return next(known, "+".join(sorted(labels)) or RASA_FALLBACK)


def _of_payload(text: str, schema: Schema) -> ParseReply | None:
    """Answer a button's payload, such as /inform{"city": "Oslo"}, or give None for any other text.

    It states its intent and entities outright, so no model reads it.
    """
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
    return _reply(text, {match["intent"]: min(float(match["confidence"] or 1), 1)}, entities, schema)


def _reply(text: str, scores: Mapping[str, float], entities: list[Entity], schema: Schema) -> ParseReply:
    """Write the reply for some scores by intent, of which the first is the predicted one's."""
    totals: dict[str, float] = defaultdict(float)
    responses: dict[str, dict[str, float]] = defaultdict(dict)
    for name, score in scores.items():
        intent = _without_response(name)
        totals[intent] += score
        if intent != name:
            responses[intent][name] = score
    ranking = [Intent(name=name, confidence=min(total, 1)) for name, total in totals.items()]
    ranking[1:] = sorted(ranking[1:], key=lambda one: -one.confidence)
    first = ranking[0] if ranking else Intent(name=None, confidence=0)
    reply = ParseReply(text=text, intent=first, entities=entities, intent_ranking=ranking[:_RANKED])
    if retrieval_intents := sorted({*_retrieval_intents(schema), *responses}):
        selected = {intent: _selection(own) for intent, own in responses.items()}
        reply.response_selector = {"all_retrieval_intents": retrieval_intents, **selected}
    return reply


def _retrieval_intents(schema: Schema) -> set[str]:
    return {match[1] for name in (*schema.labels, *schema.assistant_intents) if (match := _RETRIEVAL.fullmatch(name))}


def _without_response(name: str) -> str:
    return match[1] if (match := _RETRIEVAL.fullmatch(name)) else name


def _selection(scores: Mapping[str, float]) -> Record:
    """Write what a ResponseSelector gives for one retrieval intent. Rasa says its `utter_action` from the domain."""
    total = sum(scores.values()) or 1
    ranking = [{"intent_response_key": key, "confidence": score / total} for key, score in scores.items()]
    response = ranking[0] | {"utter_action": f"utter_{next(iter(scores))}"}
    return {"response": response, "ranking": ranking[:_RANKED]}


def _entity(text: str, span: Record, roles: bool) -> Entity:
    entity, _, role = span["slot"].rpartition(".")
    names = {"entity": entity, "role": role} if roles and entity and role else {"entity": span["slot"]}
    sureness = {"confidence_entity": span["confidence"]} if "confidence" in span else {}
    value = span.get("value", text[span["start"] : span["end"]])
    return Entity(start=span["start"], end=span["end"], value=value, extractor="dialoglue", **names, **sureness)
