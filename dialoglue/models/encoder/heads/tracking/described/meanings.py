"""The schema as vectors, which the encoder makes once from its names and descriptions."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.heads.tracking.described.catalogue import Catalogue
from dialoglue.models.encoder.tokenizer import Ids

VECTORS = NAME, DESCRIPTION, ROLE, DOMAIN = range(4)
"""A slot's role is what sets its name and description apart from those of the others in its domain."""
WORDINGS = 3
"""A slot's name, description and domain, whose words are also matched one by one."""
_TOKENS_MATCHED = 12
_SHARED_PART = 0.8
"""Less than all, so that the only slot of a domain still has a role."""


class Meanings(nn.Module):
    slots: Tensor
    values: Tensor
    vocabulary: Tensor
    tokens: Tensor
    """Each slot's wordings, as places in `vocabulary` that count from 1."""
    domains: Tensor

    def __init__(self, catalogue: Catalogue, wording_ids: Sequence[Ids], width: int) -> None:
        super().__init__()
        self._catalogue = catalogue
        count = len(catalogue.names)
        self.register_buffer("slots", torch.zeros(count, len(VECTORS), width))
        self.register_buffer("values", torch.zeros(1 + int(catalogue.first_values[-1]), width))
        used = sorted({0, *(token for ids in wording_ids for token in ids)})
        places = {token: place for place, token in enumerate(used, 1)}
        padded = [[*map(places.__getitem__, ids), *[0] * _TOKENS_MATCHED][:_TOKENS_MATCHED] for ids in wording_ids]
        self.register_buffer("vocabulary", torch.tensor(used), persistent=False)
        self.register_buffer("tokens", torch.tensor(padded).view(count, -1), persistent=False)
        self.register_buffer("domains", torch.as_tensor(catalogue.domain_numbers), persistent=False)

    @torch.no_grad()
    def read(self, reader: Backbone) -> None:
        """`reader` is the encoder before any fine-tuning, which would move seen and unseen descriptions apart."""
        slots = [(name, description, about) for name, description, _, about in self._catalogue.wordings()]
        values = self._catalogue.value_wordings()
        texts = list(dict.fromkeys([*(text for slot in slots for text in slot), *values]))
        embedded = normalize(reader.embed_as_states(texts), dim=1)
        vectors = {text: vector * bool(text) for text, vector in zip(texts, embedded, strict=True)}
        names, descriptions, domains = (
            torch.stack([vectors[text] for text in part]) for part in zip(*slots, strict=True)
        )
        roles = names + descriptions
        for members in self._catalogue.members.values():
            roles[members] -= _SHARED_PART * roles[members].mean(0)
        self.slots.copy_(torch.stack([names, descriptions, normalize(roles, dim=1), domains], dim=1))
        for number, text in enumerate(values, 1):
            self.values[number] = vectors[text]

    def kinship(self) -> NDArray[np.float32]:
        """How alike any two slots are, from 0 to 1."""
        both = self.slots[:, [NAME, ROLE]].flatten(1).cpu()
        return (both @ both.T / 2).clamp(min=0).numpy()
