"""What the lines above a header say about the rows: their rate, and their units."""

import re
from collections.abc import Iterator, Sequence

from trocar.core.units import UNITS, factor, unit_named
from trocar.formats.tables.names import is_unit

Preamble = Sequence[Sequence[str]]

_AMOUNT = r"(?P<amount>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_VALUE = rf"\W*?(?:[(\[](?P<before>\w+)[)\]])?[\s:=]*{_AMOUNT}\s*(?P<after>[^\W\d]*)"
_RATE = re.compile(
    r"(?:(?:sampl(?:e|ing)|update|output|data|(?<!capture )frame|acquisition)[ _]?(?:rate|freq(?:uency)?)"
    rf"|(?:sampled|recorded|acquired) at(?= [\d.,]+ ?k?hz)|^\W*(?:rate|frequency|fs|fps))(?:_hz)?{_VALUE}"
)
_INTERVALS = (
    re.compile(rf"(?:sampl(?:e|ing)[ _]?(?:interval|period)|^\W*(?:interval|dt|delta_x)){_VALUE}"),
    re.compile(rf"^{_AMOUNT} ?(?P<after>\w+)(?P<before>)/sample"),
)
_HERTZ = {"": 1.0, "hz": 1.0, "fps": 1.0, "samples": 1.0, "khz": 1e3}
_LENGTHS = "length|position|distance|coordinate|translation|depth|linear|spatial"
_SPELT = r"(?P<spelt>[^\s\d,;:=()\[\]][^\s,;()\[\]]*+)"
_SUBJECT = rf"(?:(?P<length>{_LENGTHS}|\bz|xyz)|(?P<time>time|stamp)|angle|value|data)s?"
_NAMED = re.compile(rf"(?:{_SUBJECT}[ _]?|\b)units?\b[\s:=(\[]*(?:are )?(?:in (?=\w))?{_SPELT}")
# `Start position (m): 0.3` is a setting, and says nothing of the columns.
_TOLD = re.compile(rf"{_SUBJECT}(?: are| is)?(?: in | ?[(\[]){_SPELT}(?![)\]]?[\s:=]*[-\d])")
_LISTED = re.compile(r"\W*units?\b\W*(\D.*)")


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
        found = [(named["spelt"], _meant(named)) for named in _NAMED.finditer(line)]
        found += [(told["spelt"], _meant(told)) for told in _TOLD.finditer(line) if is_unit(told["spelt"])]
        if listed := _LISTED.match(line):
            words = re.findall(r"[^\s,;:=()\[\]]+", listed[1])
            found += [(word, "length" if len(words) == 1 else None) for word in words if word != "in"]
        for spelt, meant in found:
            if quantity := UNITS[unit].quantity if (unit := unit_named(spelt)) else meant:
                stated.setdefault(quantity, {})[unit or spelt] = None
    return {quantity: " or ".join(units) for quantity, units in stated.items()}


def _meant(found: re.Match[str]) -> str | None:
    return "length" if found["length"] else "time" if found["time"] else None


def _lines(preamble: Preamble) -> Iterator[str]:
    return (" ".join(filter(None, row)).casefold() for row in preamble)
