"""Names and limits as an operator would say them, for messages that appear on the page."""

import math
import re

from pydantic_core import ErrorDetails

_UNITS = {"mm_s": "mm/s", "n_mm": "N/mm", "mm": "mm", "ms": "ms", "s": "s", "n": "N", "w": "W", "rad": "rad"}
_NAME_AND_UNIT = re.compile(rf"(.*?)(?:_({'|'.join(_UNITS)}))?")
_RELATIONS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def words_and_unit(name: str) -> tuple[str, str]:
    """`scan_time_ms` is the "scan time", in "ms"."""
    parts = _NAME_AND_UNIT.fullmatch(name)
    assert parts
    return parts[1].replace("_", " "), _UNITS.get(parts[2], "")


def broken_limit(problem: ErrorDetails, unit: str) -> str | None:
    """Such as "must be at most 60°, not 75°". None unless the problem is a number out of its range."""
    for bound, relation in _RELATIONS.items():
        if (limit := problem.get("ctx", {}).get(bound)) is not None:
            return f"must be {relation} {_amount(limit, unit)}, not {_amount(problem['input'], unit)}"
    return None


def _amount(number: float | str, unit: str) -> str:
    if unit == "rad":
        return f"{math.degrees(float(number)):.4g}°"
    return f"{float(number):g} {unit}".strip()
