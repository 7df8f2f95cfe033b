"""The names of the splits that a setting has beside train, validation and test."""

from dialoglue.registry.cards import SPLITS

ALL = "all"
"""Every labelled row."""
UNLABELLED = "unlabelled"
"""The text of the training rows that a setting leaves out."""
TRANSFER_SPLITS = SOURCE, SOURCE_VALIDATION, TARGET_VALIDATION = "source", "source-validation", "target-validation"
OUTSIDE_SPLITS = OUTSIDE_SOURCE, OUTSIDE_VALIDATION = "outside-source", "outside-source-validation"
"""The rows of `source=`, which beside a target come before the task's other domains."""
INNER_SPLITS = INNER_TRAIN, INNER_VALIDATION = "inner-train", "inner-validation"
"""The training rows in two parts, to choose options by: every other row is a test row."""
INNER_ADVICE = f"To choose options, train on `split={INNER_TRAIN!r}` and score `split={INNER_VALIDATION!r}`."

KNOWN_SPLITS = (*SPLITS, ALL, UNLABELLED, *TRANSFER_SPLITS, *OUTSIDE_SPLITS, *INNER_SPLITS)
TRAINING_SPLITS = ("train", UNLABELLED, INNER_TRAIN, SOURCE, OUTSIDE_SOURCE)
VALIDATION_SPLITS = ("validation", INNER_VALIDATION, TARGET_VALIDATION, SOURCE_VALIDATION, OUTSIDE_VALIDATION)
