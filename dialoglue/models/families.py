"""The families that come with dialoglue. pyproject.toml registers them, as any package would its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import PositiveFloat

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.encoder.options import OPTIONS_BY_KIND, AdaptiveOptions, Share
from dialoglue.models.estimator import Estimator, Previous
from dialoglue.models.family import ModelFamily
from dialoglue.models.options import Options, TypedTextOptions
from dialoglue.splits import Stage
from dialoglue.support.garbage import import_heavy
from dialoglue.types import Example, Record


class Majority(Estimator):
    def fit(self, stage: Stage) -> None:
        self._fitted = KINDS[self.schema.kind].fit_trivial_baseline(stage.train, self.schema)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        top = max(top, len(self._fitted.get("labels", ())))
        fitted = self._fitted | ({"ranking": self._fitted["ranking"][:top]} if "ranking" in self._fitted else {})
        return [KINDS[self.schema.kind].trivial_prediction(fitted, example) for example in examples]

    def memory_of(self, previous: Previous) -> None:
        """Remember nothing, since it reads no turn."""

    def save(self, folder: Path) -> Record:
        return self._fitted

    def load(self, folder: Path, state: Record) -> None:
        self._fitted = state


class LinearOptions(TypedTextOptions):
    is_one_vs_rest: ClassVar[bool] = False

    inverse_penalty: PositiveFloat = 30.0
    """The inverse strength of the regularisation, which scikit-learn calls `C`."""


class ProbeOptions(LinearOptions, AdaptiveOptions):
    head: Literal["kernel", "linear"] = "linear"
    """`kernel` for kernel ridge regression, or `linear` for logistic regression."""


class OneVsRestOptions(LinearOptions):
    is_one_vs_rest = True

    label_threshold: Share = 0.5
    """In a multilabel task, the probability that a label needs to be predicted."""


class OneVsRestProbeOptions(OneVsRestOptions, AdaptiveOptions):
    pass


def _corrects_typos(options: Options) -> bool:
    return isinstance(options, TypedTextOptions) and options.correct_typos


MAJORITY = ModelFamily(
    name="majority",
    description="The trivial baseline, which ignores the text",
    estimator=Majority,
    options=dict.fromkeys(KINDS, Options),
    zero_shot=True,
    gives_confidence=True,
)
TFIDF = ModelFamily(
    name="tfidf",
    description="Logistic regression on n-grams",
    estimator="dialoglue.models.tfidf:Tfidf",
    options={"intent": LinearOptions, "slots": LinearOptions, "multilabel": OneVsRestOptions},
    intents_only=True,
    zero_shot=True,
    gives_confidence=True,
    corrects_typos=_corrects_typos,
)
PROBE = ModelFamily(
    name="probe",
    description="A classifier on a frozen encoder",
    estimator="dialoglue.models.probe:Probe",
    options={"intent": ProbeOptions, "slots": ProbeOptions, "multilabel": OneVsRestProbeOptions},
    intents_only=True,
    zero_shot=True,
    reads_unlabelled=lambda options: options.pre,
    gives_confidence=True,
    corrects_typos=_corrects_typos,
)


class _EncoderFamily(ModelFamily):
    def create(self, options: Options, scratch: Path | None = None) -> Estimator:
        if head_of(options).answers_questions:
            return import_heavy("dialoglue.models.joint:JointModel")(options, scratch)
        return super().create(options, scratch)


ENCODER = _EncoderFamily(
    name="encoder",
    description="A fine-tuned encoder with a head for the kind of task",
    estimator="dialoglue.models.encoder.model:EncoderModel",
    options=OPTIONS_BY_KIND,
    zero_shot=lambda options: head_of(options).is_zero_shot,
    reads_unlabelled=lambda options: options.pre or options.multi or options.self_trains,
    self_trains=lambda options: options.self_trains,
    carries_over=True,
    multitask=True,
    needs_first_stage=lambda options: head_of(options).answers_questions,
    gives_confidence=True,
    corrects_typos=_corrects_typos,
)
