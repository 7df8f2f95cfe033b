"""Which rows each stage gets and which are scored: a pure function of the task, the setting and the seed."""

from dialoglue.splits.names import ALL, SOURCE, SOURCE_VALIDATION, TARGET_VALIDATION, UNLABELLED
from dialoglue.splits.selection import Selection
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
