"""What the lines above a header say about the rows: their rate, and their units."""

import re
from collections.abc import Iterator, Sequence

from trocar.core.units import UNITS, factor, unit_named

Preamble = Sequence[Sequence[str]]

_AMOUNT = r"(?P<amount>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_VALUE = rf"\W*?(?:[(\[](?P<before>\w+)[)\]])?[\s:=]*{_AMOUNT}\s*(?P<after>[^\W\d]*)"
_RATE = re.compile(
    r"(?:(?:sampl(?:e|ing)|update|output|data|(?<!capture )frame|acquisition)[ _]?(?:rate|freq(?:uency)?)"
    rf"|^\W*(?:rate|frequency|fs|fps))(?:_hz)?{_VALUE}"
)
_INTERVALS = (
    re.compile(rf"(?:sampl(?:e|ing)[ _]?(?:interval|period)|^\W*(?:interval|dt|delta_x)){_VALUE}"),
    re.compile(rf"^{_AMOUNT} ?(?P<after>\w+)(?P<before>)/sample"),
)
_HERTZ = {"": 1.0, "hz": 1.0, "fps": 1.0, "samples": 1.0, "khz": 1e3}
_LENGTHS = "length|position|distance|coordinate|translation|depth|linear|spatial"
_SPELT = r"(?P<spelt>[^\s\d,;:=()\[\]][^\s,;()\[\]]*)"
_NAMED = re.compile(
    rf"(?:(?P<length>{_LENGTHS})|(?P<time>time)|angle|angular|force)s?[ _]?units?\b[\s:=]*{_SPELT}"
)
_TOLD = re.compile(rf"(?:{_LENGTHS}|time|stamp|angle|value|unit|data)s?(?: are| is)?(?: in | ?[(\[]){_SPELT}")
_LISTED = re.compile(r"\W*units?\b[\s:=]*(?:are )?(?:in )?(\D.*)")


def stated_rate_hz(preamble: Preamble) -> float | None:
    for line in _lines(preamble):
        for pattern in (_RATE, *_INTERVALS):
            if (found := pattern.search(line)) and (amount := float(found["amount"].replace(",", "."))):
                spelt = found["before"] or found["after"]
                if pattern is _RATE and spelt in _HERTZ:
                    return amount * _HERTZ[spelt]
                if pattern is not _RATE and (unit := unit_named(spelt)) and UNITS[unit].quantity == "time":
                    return 1 / (amount * factor(unit, "s"))
    return None


def stated_units(preamble: Preamble) -> dict[str, str]:
    """By quantity: a key of `UNITS`, or else the spelling that is unknown, or those that disagree."""
    stated: dict[str, dict[str, None]] = {}
    for line in _lines(preamble):
        found = [(m["spelt"], m["time"] or (m["length"] and "length")) for m in _NAMED.finditer(line)]
        found += [(told["spelt"], None) for told in _TOLD.finditer(line)]
        if listed := _LISTED.match(line):
            words = re.findall(r"[^\s,;:=()\[\]]+", listed[1])
            found += [(word, "length" if len(words) == 1 else None) for word in words]
        for spelt, meant in found:
            if quantity := UNITS[unit].quantity if (unit := unit_named(spelt)) else meant:
                stated.setdefault(quantity, {})[unit or spelt] = None
    return {quantity: " or ".join(units) for quantity, units in stated.items()}


def _lines(preamble: Preamble) -> Iterator[str]:
    return (" ".join(filter(None, row)).casefold() for row in preamble)
