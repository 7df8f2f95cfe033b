"""The heads that a recipe can put on an encoder, for each kind of task."""

from typing import Any

from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.heads.choice import Chooser
from dialoglue.models.encoder.heads.classification import PairClassifier
from dialoglue.models.encoder.heads.described import DescribedSlotFiller
from dialoglue.models.encoder.heads.example_driven import ExampleClassifier
from dialoglue.models.encoder.heads.intent import CosineClassifier, LinearClassifier
from dialoglue.models.encoder.heads.parse import TreeParser
from dialoglue.models.encoder.heads.regression import Regressor
from dialoglue.models.encoder.heads.slots import SlotFiller
from dialoglue.models.encoder.heads.taggers import SlotTagger, TreeTagger
from dialoglue.models.encoder.heads.tracking.tracker import Tracker

HEADS: dict[str, dict[str, type[Network[Any]]]] = {
    "intent": {"cosine": CosineClassifier, "linear": LinearClassifier, "examples": ExampleClassifier},
    "slots": {"spans": SlotFiller, "described": DescribedSlotFiller, "linear": SlotTagger},
    "parse": {"spans": TreeParser, "linear": TreeTagger},
    "state": {"tracker": Tracker},
    "classification": {"contrast": PairClassifier, "linear": PairClassifier},
    "regression": {"contrast": Regressor, "linear": Regressor},
    "choice": {"contrast": Chooser, "linear": Chooser},
}
