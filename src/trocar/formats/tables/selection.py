"""Users' lists of columns: names, patterns and numbers."""

import fnmatch
import re
from collections.abc import Mapping

from trocar.core.units import UNITS
from trocar.formats.tables.names import Heading, heading, plain


def matching(item: str, headings: Mapping[str, Heading]) -> list[str]:
    """The names that one item of a list of columns stands for, by the strictest reading that finds any."""
    names = list(headings)
    if item in headings:
        return [item]
    if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item):
        first, last = int(span[1]), int(span[2] or span[1])
        return names[first - 1 : last] if 1 <= first <= last <= len(names) else []

    def like(pattern: str, unit: str | None = None) -> list[str]:
        pattern = re.sub(r"[\s./:_-]+", "_", pattern.casefold()).strip("_")
        return [
            name
            for name, found in headings.items()
            if fnmatch.fnmatchcase(found.stem, pattern)
            and (unit is None or UNITS[found.unit or unit].quantity == UNITS[unit].quantity)
        ]

    def is_like(part: str) -> bool:
        return fnmatch.fnmatchcase(heading(part).stem, item.casefold().replace(" ", "_"))

    wanted = heading(item)
    return (
        [name for name in names if name.casefold() == item.casefold()]
        or [name for name in names if fnmatch.fnmatchcase(name.casefold(), item.casefold())]
        or like(item)
        or like(wanted.label, wanted.unit)
        # `CH1: Belt (V)` and `Subject:Skin X` also go by either side of the colon.
        or [name for name in names if ":" in name and any(map(is_like, name.split(":")))]
        # The columns of a matrix variable `M1` are `M1_1`, `M1_2` and so on.
        or [name for name in names if re.fullmatch(rf"{re.escape(plain(item))}_\d+", plain(name))]
    )
