"""The two families, as pyproject.toml registers them."""

from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.family import ModelFamily
from dialoglue.models.prompted.cascade_table import accuracy_by_share_sent
from dialoglue.models.prompted.options import (
    IntentCascadeOptions,
    IntentPromptOptions,
    JointCascadeOptions,
    PromptOptions,
    StatePromptOptions,
)

PROMPTED = ModelFamily(
    name="prompted",
    description="A language model, prompted with the schema and the nearest training rows",
    estimator="dialoglue.models.prompted.model:PromptedModel",
    options={
        "intent": IntentPromptOptions,
        "multilabel": PromptOptions,
        "slots": PromptOptions,
        "parse": PromptOptions,
        "state": StatePromptOptions,
    },
    zero_shot=True,
    carries_over=True,
)
CASCADE = ModelFamily(
    name="cascade",
    description="A fine-tuned encoder, and a language model for the intents that it is unsure of",
    estimator="dialoglue.models.prompted.cascade:Cascade",
    options={"intent": IntentCascadeOptions, "slots": JointCascadeOptions},
    zero_shot=lambda options: head_of(options).is_zero_shot,
    reads_unlabelled=lambda options: options.models_language,
    carries_over=True,
    tables=accuracy_by_share_sent,
)
