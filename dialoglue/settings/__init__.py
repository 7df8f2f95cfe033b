"""Which rows each stage may see: a pure function of the task, the setting and the seed."""

from dialoglue.settings.selection import (
    SOURCE,
    SOURCE_VALIDATION,
    TARGET_VALIDATION,
    UNLABELLED,
    check_setting,
    describe_setting,
    each_target,
    select,
)
from dialoglue.settings.setting import Setting, as_setting

__all__ = [
    "SOURCE",
    "SOURCE_VALIDATION",
    "TARGET_VALIDATION",
    "UNLABELLED",
    "Setting",
    "as_setting",
    "check_setting",
    "describe_setting",
    "each_target",
    "select",
]
