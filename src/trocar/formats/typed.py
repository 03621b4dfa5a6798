"""Numbers as people type them."""

import math
from collections.abc import Sequence

from trocar.core.arrays import Floats
from trocar.core.errors import InputError

Numbers = str | Sequence[float] | Floats


def numbers(option: str, given: Numbers, count: int) -> list[float]:
    words = given.strip("()[] ").replace(",", " ").split() if isinstance(given, str) else given
    try:
        found = [float(word) for word in words]
    except (TypeError, ValueError):
        found = []
    if len(found) != count or not all(map(math.isfinite, found)):
        raise InputError(f"{given!r} is not {count} numbers", "Put commas between them", place=option)
    return found
