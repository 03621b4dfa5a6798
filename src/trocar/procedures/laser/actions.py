"""The values of the operator's actions. A bad one is a ValueError, whose text the operator reads."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from trocar.core.validation import validated
from trocar.procedures.laser.cuts import DEEPEST_MM
from trocar.procedures.laser.dose import Setting
from trocar.procedures.laser.settings import Settings

LIVE_SETTINGS = {"target": "target_mm", "threshold": "threshold_mm", "auto_stop": "auto_stop"}


def depth_mm(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= DEEPEST_MM:
        raise ValueError(f"a depth is a number of millimetres from 0 to {DEEPEST_MM:g}")
    return float(value)


def changed_settings(settings: Settings, action: str, value: Any) -> Settings:
    value = value if action == "auto_stop" else depth_mm(value)
    return validated(Settings, dict(settings) | {LIVE_SETTINGS[action]: value})


def changed_setting(setting: Setting, changes: Any) -> Setting:
    if not isinstance(changes, Mapping) or not changes:
        raise ValueError("a setting is given by name, as in {'power_w': 3}")
    if "length_mm" in changes:
        raise ValueError("the length follows the path")
    if empty := [name for name, value in changes.items() if value is None or isinstance(value, bool)]:
        raise ValueError(f"{empty[0]} has no usable value")
    changed = validated(Setting, setting.stated() | dict(changes))
    if "pulse_s" in changes and "mode" not in changes:  # As in a table of cuts.
        return changed.model_copy(update={"mode": "rp" if changed.pulse_s else "cw"})
    return changed


def check_no_value(value: Any) -> None:
    if value is not None and value is not True:
        raise ValueError("it takes no value")
