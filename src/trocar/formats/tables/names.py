"""Column names: what one calls its quantity, and which unit it states."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from trocar.core.units import unit_named

_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[]\s*(?:in\s+)?([^()\[\]]+)[)\]]\s*")
_BEFORE_SUFFIX = re.compile(r"\s+in\s+|\s*[_/,.\s]\s*|(?<=[a-z])(?=[A-Z])")


class Heading(NamedTuple):
    label: str
    """The name without its unit, as the user spelt it."""
    unit: str | None


def split_unit(name: str) -> Heading:
    if (found := _BRACKETED.fullmatch(name)) and found[1]:
        unit = unit_named(found[2])
        return Heading(found[1], unit) if unit else Heading(name, None)
    for gap in _BEFORE_SUFFIX.finditer(name):
        suffix = name[gap.end() :]
        # `force_in` and `PosM` are more likely words than inches and metres.
        doubtful = suffix.casefold() in ("in", "min") or (not gap[0] and len(suffix) == 1)
        if gap.start() and (unit := unit_named(suffix)):
            label = name[: gap.start()]
            if not doubtful or (unit == "min" and plain(label).endswith(("time", "exposure", "duration"))):
                return Heading(label, unit)
    return Heading(name, None)


def plain(text: str) -> str:
    """`Scan Time` and `scan-time` both give `scan_time`."""
    return "_".join(re.findall(r"[^\W_]+", text.casefold()))


def unique(names: Sequence[str]) -> list[str]:
    """An unnamed column gets its number, and a repeated name `#2`, `#3` and so on."""
    seen: Counter[str] = Counter()
    result = []
    for number, given in enumerate(names, start=1):
        name = " ".join(given.split()) or str(number)
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return result
