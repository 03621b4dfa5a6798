"""Units as users write them, and conversion to trocar's millimetres, seconds, newtons and radians."""

import math
from typing import NamedTuple

from trocar.core.errors import InputError, unknown_name

GRAVITY_M_S2 = 9.80665


class Unit(NamedTuple):
    quantity: str
    scale: float
    """Size in the first unit listed for its quantity."""


_SCALES = {
    "length": {"mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "in": 25.4},
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0},
    "angle": {"rad": 1.0, "deg": math.pi / 180},
    "force": {"n": 1.0, "mn": 1e-3},
    "power": {"w": 1.0, "mw": 1e-3},
    "speed": {"mm/s": 1.0, "cm/s": 10.0, "m/s": 1e3},
    "turn rate": {"rad/s": 1.0, "deg/s": math.pi / 180},
    "acceleration": {"m/s2": 1.0, "mm/s2": 1e-3, "g": GRAVITY_M_S2, "mg": GRAVITY_M_S2 / 1e3},
}
UNITS = {
    name: Unit(quantity, scale) for quantity, scales in _SCALES.items() for name, scale in scales.items()
}

_SPELLINGS = {
    "mm": "millimetre millimetres millimeter millimeters",
    "cm": "centimetre centimetres centimeter centimeters",
    "m": "metre metres meter meters",
    "um": "μm micron microns",
    "in": "inch inches",
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "us": "μs usec micros",
    "ns": "nsec",
    "min": "minutes",
    "rad": "radian radians",
    "deg": "° degree degrees",
    "w": "watt watts",
    "mm/s": "mm_s",
    "m/s": "m_s",
    "rad/s": "rad_s",
    "deg/s": "deg_s dps °/s",
    "m/s2": "m_s2 m/s^2 m/s² mps2",
}
_ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases.split()}


def unit_named(text: str) -> str | None:
    """The key in `UNITS` for a unit as a user spelt it, or None if it is no unit that we know."""
    spelt = text.strip().casefold()
    return spelt if spelt in UNITS else _ALIASES.get(spelt)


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
