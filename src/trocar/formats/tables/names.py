"""Column names: the quantity that each stands for, its component, and the unit that it states."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from trocar.core.units import unit_named

_BRACKETED = re.compile(r"[\s_]*[(\[{]\s*(?:in\s+)?([^()\[\]{}]+?)\s*[)\]}]")
_NO_UNIT = re.compile(
    r"(?i)[xyzw\d-]+|n ?=.*|mean.*|avg|average|s\.?d\.?|std|measured|true|left|right|ras|lps"
    r"|utc|unix|epoch|local|abs.*|rel.*"
)
_BEFORE_SUFFIX = re.compile(r"\s+in\s+|\s*[_/,.\s-]\s*|(?<=[a-z])(?=[A-Z%]\w|%)")
_ENDING = re.compile(r"(?i)(?:[_.\s](?:[xyz]|\d+|mean|avg|sd|std))?(?:#\d+)?$")
_FOREIGN = re.compile(r"(?i)px|pixels?|voxels?|ticks|counts|volts?|mv|[kdn]m|mils?|days")
_UNIT_ONLY_AFTER = (
    dict.fromkeys(["in", "ft"], "(^|_)[xyz]|depth")
    | dict.fromkeys(["min", "h"], "^t|time|exposure|duration")
    | {"j": "^e|energy|dose"}
)
_LETTERED = re.compile(r"(.+[\W_])[^\W\d_](#\d+)?")
_AXIS = re.compile(r"[xyzw]|(?:(?<=q)|(?<=q_)|(?<=quat)|(?<=quat_))[0-4os]")
_KINDS = {
    "turn rate": r"gyr|omega|angular|^[gw]$",
    "acceleration": r"acc|^a$",
    "speed": r"vel|twist|^v$",
    "angle": r"rot(?!\w*(?:pos|_t$))|euler|angle|orient|(?:^|_)r(?:_\d+)?$",
    "force": r"force|(?:^|_)f$",
    "other": r"(?:^|_)(?:mag|torque|moment|normal|dir|err|std|cov|q$|quat|m$)",
}
_NUMBERED = dict(zip("0123", "wxyz", strict=True))
_LETTERS = dict(zip("0oswxyz", "wwwwxyz", strict=True))


class Heading(NamedTuple):
    label: str
    """The name without its unit, as the user spelt it."""
    unit: str | None = None
    """A key of `UNITS`."""
    stated: str | None = None
    """The unit as it was written, known or not."""

    @property
    def stem(self) -> str:
        return plain(self.label)


class Group(NamedTuple):
    """The columns of one vector or quaternion."""

    quantity: str
    """What their stems share: `pose_position` for `pose.position.x`, `q` for `qx`, and nothing for `x`."""
    columns: dict[str, str]
    """By component: x, y, z, and for a quaternion w, also where it is called `q0` or `qs`."""

    @property
    def kind(self) -> str:
        """`quaternion`, `other`, or the quantity in `UNITS` that its name speaks of; by default a length."""
        is_lettered = len(self.quantity) == 1 and self.columns["x"][0] in "xX"  # `xa` is no acceleration.
        named = (
            kind for kind, words in _KINDS.items() if re.search(words, self.quantity) and not is_lettered
        )
        return "quaternion" if "w" in self.columns else next(named, "length")

    def ordered(self) -> list[str]:
        """x, y, z, or w, x, y, z."""
        return [self.columns[axis] for axis in "wxyz" if axis in self.columns]


def heading(name: str, *, is_component: bool = False) -> Heading:
    """`is_component` says that the name's last letter is one, whatever unit it looks like."""
    name = unicodedata.normalize("NFKC", name)
    brackets = [found for found in _BRACKETED.finditer(name) if found.start()]
    for found in reversed(brackets):
        last = found[1].split()[-1:] if _NO_UNIT.fullmatch(found[1]) else []  # As in `(mean um)`.
        for spelt in re.split(r"[,;]| since | from | in ", found[1]) + last:
            if (unit := unit_named(spelt)) and not (spelt == "w" and "pow" not in name.casefold()):
                return Heading(name[: found.start()] + name[found.end() :], unit, spelt)
    body = re.sub(r"[\W_]\w(#\d+)?$", "", name) if is_component else _ENDING.sub("", name, count=1)
    for gap in _BEFORE_SUFFIX.finditer(body, 1):
        label, suffix = body[: gap.start()], body[gap.end() :]
        unit = unit_named(suffix)
        if unit != "m" and len(suffix) == 1 and name[len(body) :][:1] not in ("", "#"):
            continue  # In `pos_w_x` it names a frame.
        if unit in _UNIT_ONLY_AFTER and len(suffix) < 4 and gap[0].strip() != "in":
            if not re.search(f"(?:{_UNIT_ONLY_AFTER[unit]})$", plain(label)):
                continue  # `force_in` and `depth_min` are words,
            unit = None if unit == "in" else unit  # and `x_in` may be.
        elif not (unit or _FOREIGN.fullmatch(suffix)) or (
            unit == "w" and plain(label).split("_")[-1] in "xyzq"
        ):
            continue
        return Heading(label + name[len(body) :], unit, suffix)
    for found in brackets[-1:]:
        # Brackets within a name, as in `markers[tip].position`, are part of it.
        is_last = _ENDING.fullmatch(name[found.end() :])
        if (is_last or is_unit(found[1])) and not _NO_UNIT.fullmatch(found[1]):
            return Heading(name[: found.start()] + name[found.end() :], None, found[1])
    return Heading(name)


def headings(names: Sequence[str]) -> dict[str, Heading]:
    """A last letter is no unit where two more names differ only in it, as with `q_w`, `q_x` and `q_y`."""
    starts = {name: found.groups() for name in names if (found := _LETTERED.fullmatch(name.casefold()))}
    siblings = Counter(starts.values())
    return {name: heading(name, is_component=siblings[starts.get(name, ())] > 2) for name in names}


def groups(headings: Mapping[str, Heading]) -> list[Group]:
    """Each set of columns whose names differ only in x, y, z and perhaps w, in any order."""
    runs: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(lambda: [{}])
    for name, found in headings.items():
        for around, component in _readings(found.label):
            if component in runs[around][-1]:  # The names repeat, for the next marker or tool.
                runs[around].append({})
            runs[around][-1][component] = name
    result, taken = [], set[str]()
    for around, run in sorted(runs.items(), key=lambda item: len(item[0][1])):
        for number, columns in enumerate(run, start=1):
            axes = _NUMBERED if columns.keys() == _NUMBERED.keys() else _LETTERS
            named = {axes[component]: name for component, name in columns.items() if component in axes}
            if named.keys() >= {*"xyz"} and taken.isdisjoint(named.values()):
                taken.update(named.values())
                result.append(Group(plain(" ".join([*around, str(number) * (number > 1)])), named))
    order = {name: index for index, name in enumerate(headings)}
    return sorted(result, key=lambda group: min(map(order.__getitem__, group.columns.values())))


def _readings(label: str) -> Iterator[tuple[tuple[str, str], str]]:
    """Each letter that could be a component, with what stands before and after it."""
    stem = plain(re.sub(r"#\d+$", "", label))
    for found in _AXIS.finditer(stem):
        yield (stem[: found.start()], stem[found.end() :]), found[0]


def is_unit(cell: str) -> bool:
    """Whether a cell below the header looks like a unit, even one that cannot be converted."""
    return bool(
        unit_named(cell) or _FOREIGN.fullmatch(cell) or re.fullmatch(r"(?i)v|k?hz|k?pa|a\.?u\.?", cell)
    )


def with_unit(name: str, unit: str) -> str:
    """A name joined to the unit that a row below the header, or a line above it, gives for it."""
    spelt, own = re.sub(r"(?i)^units?:?$", "", unit.strip("()[]- ")), heading(name)
    return f"{name} ({spelt})" if spelt and (unit_named(spelt) or spelt) != (own.unit or own.stated) else name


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
