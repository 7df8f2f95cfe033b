"""Slot filling by a question-answering encoder, which is asked one question for each slot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from random import Random

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, gelu, logsigmoid, pad, softplus
from transformers import AutoModelForQuestionAnswering

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Outputs
from dialoglue.models.encoder.decoding.marking import FOLLOWS_REQUESTS, Marked, MarkedItem, mark_slots
from dialoglue.models.encoder.decoding.questions import (
    WORDING,
    Asking,
    Question,
    QuestionPredictor,
    Reader,
    stretches_of,
    token_ranges,
)
from dialoglue.models.encoder.heads.base import Reading, StepOutputs
from dialoglue.models.encoder.heads.marking import MarkingNetwork
from dialoglue.models.encoder.heads.spans import span_vectors
from dialoglue.models.encoder.loading import LOCAL, opening
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.passages import touched
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.training.dropout import Dropout
from dialoglue.models.encoder.training.variation import lower_cased
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import domain_of

_WORDINGS = (WORDING, WORDING, WORDING, "What is {description}?", "What is the {name}?")
_FILLED, _EMPTY = 3, 2
"""The most slots with a value that a training row is asked about, and the most without."""
_LOWER_CASE = _ALONE = 0.5
"""The chances that a training row loses its capitals, and that it loses the system's turn and request."""
_HIDDEN, _VALUE_DROPOUT, _RARE = 96, 0.1, -3.0
_LEFT_OUT = -1e4


class QuestionAnswerer(MarkingNetwork):
    """The checkpoint's own layer scores the answers. Beside it, a small network learns which spans are values at all.

    The backbone runs only the lowest layer, and the head the others.
    """

    predictor: QuestionPredictor
    marked = staticmethod(mark_slots)

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        backbone.stop_after(1)
        self.answer = nn.Linear(backbone.width, 2).requires_grad_(False)
        nn.init.zeros_(self.answer.weight)  # Until it has the checkpoint's.
        self.dropout = Dropout(_VALUE_DROPOUT)
        self.token_roles = nn.Linear(backbone.width, 5 * _HIDDEN)
        self.norm = nn.LayerNorm(_HIDDEN)
        self.is_value = nn.Linear(_HIDDEN, 1)
        nn.init.constant_(self.is_value.bias, _RARE)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        slots = sorted({*schema.slots, *(span.slot for row in train for span in row.target.spans)})
        return {
            "labels": [],
            "classes": [[slot] for slot in slots],
            "overlapping": [],
            "descriptions": {slot: schema.slots.get(slot, "") for slot in slots},
            FOLLOWS_REQUESTS: True,
        }

    def initialise(self, items: Sequence[MarkedItem]) -> None:
        self.predictor.learn_reach(items)
        if not self.answer.weight.any():
            self.answer.load_state_dict(_answer_layer(self.options.encoder).state_dict())
        together: dict[str, set[str]] = defaultdict(set)
        for item in items:
            for slot in (slots := _slots_of(item.source)):
                together[slot].update(slots)
        self._together = dict(together)

    def refresh(self) -> None:
        self.__dict__.pop("_question_states", None)

    @cached_property
    def _question_states(self) -> Tensor:
        return self._read(self.predictor.questions)

    def constants(self) -> Tensor:
        return self._question_states.to(self.backbone.device)

    def _read(self, questions: Sequence[Ids]) -> Tensor:
        """Compute the questions' states in the lowest layer, end to end."""
        nothing = torch.zeros(0, self.backbone.width, device=self.backbone.device)
        return torch.cat([nothing, *(self.backbone(questions[at : at + 64]) for at in range(0, len(questions), 64))])

    def outputs(self, reading: Reading, inputs: Asking, constants: Tensor) -> Outputs:
        logits, _, is_value = self._scored(reading, inputs, constants)
        return Outputs(tags=logits, spans=logsigmoid(is_value))

    def _scored(self, reading: Reading, inputs: Asking, questions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Compute each cell's logits of starting and ending an answer, and each span's vector and logit as a value."""
        states = reading.states.index_select(0, inputs.places)
        grid = nn.functional.embedding(inputs.sources, torch.cat([reading.firsts, states, questions]))
        keys, queries = inputs.texts[:, None, :], inputs.texts[:, :, None]
        is_seen = (inputs.questions[:, None, :] == inputs.questions[:, :, None]) & ((keys == 0) | (keys == queries))
        answered = self.backbone.rest(grid, ~is_seen[:, None] * -1e30).flatten(0, 1).float()
        hidden = span_vectors(self.token_roles(self.dropout(states)), inputs.first, inputs.last)
        with torch.autocast(hidden.device.type, enabled=False):
            hidden = gelu(self.norm(hidden))
            return self.answer(answered), hidden, self.is_value(hidden)[:, 0]

    def augmented(self, batch: Sequence[MarkedItem], random: Random) -> Sequence[MarkedItem]:
        """Take the capitals and the context off some rows too, since a new schema's texts may have neither."""
        sources = []
        for item in batch:
            source = lower_cased(item.source) if random.random() < _LOWER_CASE else item.source
            sources.append(replace(source, system="", requested=()) if random.random() < _ALONE else source)
        return super().augmented(self.predictor.tokenised(sources), random)

    def reading_step(self, batch: Sequence[MarkedItem], reading: Reading) -> StepOutputs:
        random = Random(int(torch.randint(2**31, ())))
        extents, spans = self.predictor.spans(batch)
        # Choose one stretch of each row, and the slots to ask it about.
        everywhere = list(stretches_of(batch, spans))
        stretches = list({one.row: one for one in random.sample(everywhere, len(everywhere))}.values())
        asked = [(at, slot) for at, one in enumerate(stretches) for slot in self._to_ask(batch[one.row].source, random)]
        if not asked:
            nothing = self.is_value.weight[:0]
            return StepOutputs(nothing.sum(), nothing[:, :2], self.backbone.tensor([]), nothing)
        # Read each with its questions, in varied wordings.
        sequences = [self.predictor.question(slot, random.choice(_WORDINGS)) for _, slot in asked]
        ranges = zip(asked, token_ranges(sequences), strict=True)
        reader = Reader(batch, stretches, [Question(slot, tokens, [at]) for (at, slot), tokens in ranges])
        logits, vectors, is_value = self._scored(reading, self.on_device(reader.inputs), self._read(sequences))
        answers: list[dict[str, Tensor]] = [{} for _ in stretches]
        for number, slot, scores in reader.answers(logits):
            answers[number][slot] = scores
        # Add the loss of the answers, and that of telling values from other spans.
        total = logits.new_zeros(())
        values: list[bool] = []
        for stretch, own in zip(stretches, answers, strict=True):
            item = batch[stretch.row]
            gold = {touched(item.passage.units, mark.start, mark.end): mark.labels for mark in item.source.marks}
            labels = [gold.get((first, last), ()) for _, first, last in extents[stretch.spans].tolist()]
            is_right = torch.tensor([[slot in slots for slot in own] for slots in labels], device=logits.device)
            total = total + _answer_loss(torch.stack(list(own.values()), dim=1), is_right)
            values += map(bool, labels)
        targets = self.backbone.tensor(values)
        total = total + binary_cross_entropy_with_logits(is_value, targets.float(), reduction="sum")
        return StepOutputs(total / len(batch), pad(is_value[:, None], (1, 0)), targets, vectors)

    def _to_ask(self, source: Marked, random: Random) -> list[str]:
        """Draw some of a row's slots, and some that it lacks from their domain, which are the ones to tell apart.

        Those are the slots of its service, and those seen in a row with its most specific slot.
        """
        every, filled = self.inventory["descriptions"], _slots_of(source)
        near = set(min((self._together[slot] for slot in filled), key=len, default=every))
        if filled and (service := domain_of(filled[0])):
            near |= {slot for slot in self._together if domain_of(slot) == service}
        others = sorted(near.difference(filled))
        empty = [slot for slot in source.requested if slot in others] + random.sample(others, min(_EMPTY, len(others)))
        return random.sample(filled, min(_FILLED, len(filled))) + list(dict.fromkeys(empty))[:_EMPTY]


def _slots_of(source: Marked) -> list[str]:
    return sorted({slot for mark in source.marks for slot in mark.labels})


def _answer_loss(scores: Tensor, is_right: Tensor) -> Tensor:
    """Sum the loss of a text's scores (spans x questions), where having no answer scores 0.

    Each right answer has to beat the question's wrong ones, and not its other right ones. Its span also has to score
    less for the other questions.
    """
    with_none, wanted = pad(scores, (0, 0, 1, 0)), torch.cat([~is_right.any(0, keepdim=True), is_right])
    wrong = with_none.masked_fill(wanted, _LEFT_OUT).logsumexp(0)
    return (softplus(wrong - with_none) * wanted).sum() - (scores.log_softmax(1) * is_right).sum()


def _answer_layer(encoder: str) -> nn.Module:
    """Load the layer that gives a checkpoint's logits of an answer's start and end."""
    with opening(encoder) as folder:
        model, loading = AutoModelForQuestionAnswering.from_pretrained(folder, output_loading_info=True, **LOCAL)
        if loading["missing_keys"]:
            raise InputError(
                "the head `questions` needs an encoder that is trained for question answering, such as "
                "deepset/tinyroberta-squad2"
            )
    return model.qa_outputs
