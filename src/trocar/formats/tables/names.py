"""Column names: what one calls its quantity, and which unit it states."""

import fnmatch
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from trocar.core.units import UNITS, unit_named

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


def with_unit(name: str, unit: str) -> str:
    """A name joined to what the row of units below the header says."""
    spelt = unit.strip("()[]- ")
    known = unit_named(spelt)
    return f"{name} ({spelt})" if known and known != split_unit(name).unit else name


def stem(name: str) -> str:
    return plain(split_unit(name).label)


def matching(item: str, names: list[str]) -> list[str]:
    """The names that one item of a list of columns stands for, by the strictest reading that finds any."""
    if item in names:
        return [item]
    if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item):
        first, last = int(span[1]), int(span[2] or span[1])
        return names[first - 1 : last] if 1 <= first <= last <= len(names) else []
    label, unit = split_unit(item)
    alike = [
        name
        for name in names
        if unit is None or UNITS[split_unit(name).unit or unit].quantity == UNITS[unit].quantity
    ]
    stem_pattern = re.sub(r"[\s-]+", "_", label.casefold())
    return (
        [name for name in names if name.casefold() == item.casefold()]
        or [name for name in names if fnmatch.fnmatchcase(name.casefold(), item.casefold())]
        or [name for name in alike if fnmatch.fnmatchcase(stem(name), stem_pattern)]
        # The columns of a matrix variable `M1` are `M1_1`, `M1_2` and so on.
        or [name for name in names if re.fullmatch(rf"{re.escape(plain(item))}_\d+", plain(name))]
    )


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
