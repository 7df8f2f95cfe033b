"""What a tracker sees of the schema and of its training values in one turn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random

from dialoglue.examples.values import domain_of
from dialoglue.models.encoder.heads.tracking.described.catalogue import Catalogue
from dialoglue.models.encoder.heads.tracking.turns import Turn

_UNNAMED_SHARE = 0.1


@dataclass(frozen=True)
class View:
    slots: Sequence[int]
    """Those that it looks at."""
    is_named: bool
    """Whether the turn is known to be about all of them."""
    familiar: Collection[str]
    """The domains that it recognises, and whose training values it knows."""

    @classmethod
    def of(cls, turn: Turn, catalogue: Catalogue) -> "View":
        named = catalogue.named_services(turn)
        return cls(
            catalogue.slots_of(catalogue.members if named is None else named),
            catalogue.singles_out(named),
            catalogue.trained,
        )


def training_views(turns: Sequence[Turn], catalogue: Catalogue, domain_dropout: float, random: Random) -> list[View]:
    """Some domains are made unfamiliar. In some batches other services join each turn's, to be told from them."""
    trained, views = sorted(catalogue.trained), []
    shows_names = random.random() >= _UNNAMED_SHARE
    for turn in turns:
        named = catalogue.named_services(turn)
        domains = trained if named is None else list(named)
        if named is not None and not shows_names:
            domains = list(dict.fromkeys([*named, *map(domain_of, turn.memory.state), random.choice(trained)]))
        familiar = {domain for domain in trained if random.random() >= domain_dropout}
        views.append(View(catalogue.slots_of(domains), catalogue.singles_out(named) and shows_names, familiar))
    return views
