"""The module `dialoglue.heads` has the heads that you can extend. Importing it imports torch.

Pass your subclass as the option `head`. It may add weights and override `step`, which returns `StepOutputs`. The
option `loss` is a function that takes those outputs and returns a scalar.
"""

from dialoglue.models.encoder.heads.base import StepOutputs
from dialoglue.models.encoder.heads.described import DescribedSlotFiller
from dialoglue.models.encoder.heads.intent import (
    CosineClassifier,
    ExampleClassifier,
    KernelClassifier,
    LinearClassifier,
)
from dialoglue.models.encoder.heads.multilabel import LinearLabeller, TokenMatcher
from dialoglue.models.encoder.heads.pairs import Chooser, PairClassifier, Regressor
from dialoglue.models.encoder.heads.spans import SlotFiller, TreeParser
from dialoglue.models.encoder.heads.taggers import SlotTagger, TreeTagger
from dialoglue.models.encoder.tracker.head import DescribedTracker

__all__ = [
    "Chooser",
    "CosineClassifier",
    "DescribedSlotFiller",
    "DescribedTracker",
    "ExampleClassifier",
    "KernelClassifier",
    "LinearClassifier",
    "LinearLabeller",
    "PairClassifier",
    "Regressor",
    "SlotFiller",
    "SlotTagger",
    "StepOutputs",
    "TokenMatcher",
    "TreeParser",
    "TreeTagger",
]
