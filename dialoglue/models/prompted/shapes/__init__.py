"""How each kind of target is asked for, shown in an example, and read from a reply."""

from dialoglue.models.prompted.shapes.base import Shape
from dialoglue.models.prompted.shapes.frames import FrameShape, IntentShape, LabelSetShape, TreeShape
from dialoglue.models.prompted.shapes.state import StateShape

SHAPES: dict[str, type[Shape]] = {
    "intent": IntentShape,
    "multilabel": LabelSetShape,
    "slots": FrameShape,
    "parse": TreeShape,
    "state": StateShape,
}
