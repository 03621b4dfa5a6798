"""Units as users write them, and conversion to trocar's millimetres, seconds, newtons and radians."""

import math
import re
from typing import NamedTuple

from trocar.core.errors import InputError, unknown_name

GRAVITY_M_S2 = 9.80665


class Unit(NamedTuple):
    quantity: str
    scale: float
    """Size in the first unit listed for its quantity."""


_SCALES = {
    "length": {"mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "in": 25.4, "ft": 304.8},
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0},
    "angle": {"rad": 1.0, "deg": math.pi / 180},
    "force": {"n": 1.0, "mn": 1e-3},
    "power": {"w": 1.0, "mw": 1e-3},
    "energy": {"j": 1.0, "mj": 1e-3},
    "share": {"%": 1.0, "fraction": 100.0},
    "speed": {"mm/s": 1.0, "cm/s": 10.0, "m/s": 1e3},
    "turn rate": {"rad/s": 1.0, "deg/s": math.pi / 180},
    "acceleration": {"m/s2": 1.0, "mm/s2": 1e-3, "g": GRAVITY_M_S2, "mg": GRAVITY_M_S2 / 1e3},
}
UNITS = {
    name: Unit(quantity, scale) for quantity, scales in _SCALES.items() for name, scale in scales.items()
}

_SPELLINGS = r"""
    m=milli|met(?:re|er)s?  c=centi  um=microns?  u=micro|μ  n=nano|newtons?  in=inch(?:es)?  ft=feet|foot
    s=sec(?:ond)?s?  min=min(?:ute)?s?  h=h(?:ou)?rs?  rad=rad(?:ian)?s?  deg=°|º|deg(?:ree)?s?  deg/s=dps
    w=watts?  j=joules?  %=per\s?cent|pct  /=\s*(?:/|_|\sper\s)\s*  m/s2=mps2
"""
_SYMBOLS = dict(entry.split("=") for entry in _SPELLINGS.split())
_SPELT_OUT = re.compile("|".join(f"({words})" for words in _SYMBOLS.values()))


def unit_named(text: str) -> str | None:
    """The key in `UNITS` for a unit as a user spelt it, or None if it is no unit that we know."""
    spelt = re.sub(r"(milli|micro|nano)(?:$|[- ]sec\w*)", r"\1s", text.casefold().strip(" ."))
    short = _SPELT_OUT.sub(lambda word: list(_SYMBOLS)[(word.lastindex or 0) - 1], spelt)
    short = re.sub(r"[ *·.]s\^?-1$", "/s", re.sub(r"(?:/s(?:\^2|²|/s)|[ *·.]s\^?-2)$", "/s2", short))
    return short if short in UNITS else None


def factor(source: str, target: str) -> float:
    """What a value in `source` is multiplied by to be in `target`."""
    given, wanted = _unit(source), _unit(target)
    if given.quantity != wanted.quantity:
        raise InputError(
            f"{source} is a unit of {given.quantity}, but {wanted.quantity} is needed",
            f"Use one of: {', '.join(_SCALES[wanted.quantity])}",
        )
    return given.scale / wanted.scale


def _unit(text: str) -> Unit:
    name = unit_named(text)
    if name is None:
        raise unknown_name("unit", text, UNITS)
    return UNITS[name]
