"""The SI unit that a SENSOR message may state in 64 bits."""

from functools import lru_cache

_METRE, _SECOND, _RADIAN, _NEWTON = 0x01, 0x03, 0x08, 0x0B
_POWERS_OF_TEN = (0, 1, 2, 3, 6, 9, 12, 15, 0, -1, -2, -3, -6, -9, -12, -15)
# Each with trocar's unit of the same quantity, and its size in that unit.
_KNOWN: dict[frozenset[tuple[int, int]], tuple[str, float]] = {
    frozenset({(_METRE, 1)}): ("mm", 1e3),
    frozenset({(_RADIAN, 1)}): ("rad", 1.0),
    frozenset({(_NEWTON, 1)}): ("n", 1.0),
    frozenset({(_METRE, 1), (_SECOND, -2)}): ("m/s2", 1.0),
    frozenset({(_RADIAN, 1), (_SECOND, -1)}): ("rad/s", 1.0),
}


@lru_cache(maxsize=64)
def stated_unit(packed: int) -> tuple[str, float] | None:
    """One of trocar's units and the stated unit's size in it, or None for any other quantity.

    Four bits of prefix come first, then six factors: six bits of unit and four of signed exponent each.
    """
    fields = [packed >> shift & 0x3FF for shift in range(50, -1, -10)]
    factors = frozenset((field >> 4, (field & 0xF ^ 8) - 8) for field in fields if field >> 4)
    if factors not in _KNOWN:
        return None
    unit, size = _KNOWN[factors]
    return unit, size * 10.0 ** _POWERS_OF_TEN[packed >> 60]
