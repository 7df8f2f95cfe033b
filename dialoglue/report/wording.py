"""Settings in a few words."""

from dialoglue.settings import DescribedSetting
from dialoglue.support.errors import counted

_ON_SCORED_ROWS = "A threshold picked here is chosen on the scored rows."
THRESHOLD_TABLES = {
    "coverage": f"The rows of at least this confidence, and their accuracy. {_ON_SCORED_ROWS}",
    "rejection": f"If all below the threshold were out of scope. {_ON_SCORED_ROWS}",
}
"""The captions of a score's tables."""


def budget_name(setting: DescribedSetting) -> str:
    if setting.shots is not None:
        return counted(setting.shots, "shot")
    return setting.name if setting.fraction is None else f"{100 * setting.fraction:g}%"


def source_name(setting: DescribedSetting) -> str:
    """Empty without a source from outside the task."""
    without = f" without {' + '.join(setting.source_without)}" if setting.source_without else ""
    return f"from {setting.source}{without}" if setting.source else ""


def setting_name(setting: DescribedSetting) -> str:
    target = f"{setting.name} to {setting.target}".removeprefix("full ") if setting.target else ""
    return ", ".join(filter(None, [source_name(setting), target, budget_name(setting)]))
