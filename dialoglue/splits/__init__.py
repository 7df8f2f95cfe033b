"""Which rows each stage may see: a pure function of the task, the setting and the seed."""

from dialoglue.splits.folds import ALL
from dialoglue.splits.selection import SOURCE, SOURCE_VALIDATION, TARGET_VALIDATION, UNLABELLED, Selection
from dialoglue.splits.setting import DescribedSetting, Setting, as_setting
from dialoglue.splits.stage import Stage
from dialoglue.splits.transfer import each_target

__all__ = [
    "ALL",
    "SOURCE",
    "SOURCE_VALIDATION",
    "TARGET_VALIDATION",
    "UNLABELLED",
    "DescribedSetting",
    "Selection",
    "Setting",
    "Stage",
    "as_setting",
    "each_target",
]
