"""Recorded numbers over time. Only their changes are kept, packed, since an hour holds millions."""

import math
from collections import Counter
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.formats.recording.messages import is_text

POINT_NUMBERS = 3
_BOUNDS = ("low95", "high95", "radius95")
_NO_BOUNDS = (None,) * len(_BOUNDS)
_VALUES = 1 + len(_BOUNDS)
"""The first column of a row's values, after its time and its bounds."""
_BATCH = 2048


class Bounded(NamedTuple):
    """A quantity at several times, as an `Estimate` has it at one. NaN where a part was not shown."""

    value: Floats
    """A row for each time, of one number or of a point's coordinates."""
    low95: Floats
    high95: Floats
    radius95: Floats

    @property
    def shown(self) -> Bools:
        return np.asarray(np.isfinite(self.value).all(axis=1))


class Quantity:
    """Numbers, or an estimate of them. A value of another size than the first counts as absent."""

    def __init__(self, most_numbers: float = POINT_NUMBERS) -> None:
        self._most_numbers, self._width, self._is_new = most_numbers, 0, True
        self._sizes: Counter[int] = Counter()
        self._waiting: list[tuple[float, Any]] = []
        self._blocks = [np.array([[-math.inf, *[math.nan] * _VALUES]])]

    @property
    def width(self) -> int:
        """Zero if it never had a value, or its first was empty or too large."""
        self._pack()
        return self._width

    @property
    def is_list(self) -> bool:
        """Whether most of its values differ in size from the first, as a map of veins does."""
        self._pack()
        return 2 * self._sizes[self._width] < self._sizes.total()

    @property
    def changes_s(self) -> Floats:
        return self._table()[1:, 0]

    @property
    def bounds_given(self) -> list[str]:
        columns = self._table()[:, 1:_VALUES].T
        return [name for name, column in zip(_BOUNDS, columns, strict=True) if not np.isnan(column).all()]

    def add(self, time_s: float, plain: Any) -> None:
        """`plain` is as JSON has it. Values wait for each other, as NumPy converts a batch far sooner."""
        self._waiting.append((time_s, plain))
        if len(self._waiting) == _BATCH:
            self._pack()

    def at(self, time_s: Floats, *, just_before: bool = False) -> Bounded:
        """As it stood at each time."""
        side: Literal["left", "right"] = "left" if just_before else "right"
        table = self._table()
        rows = table[np.searchsorted(table[:, 0], time_s, side) - 1]
        return Bounded(rows[:, _VALUES:], *rows[:, 1:_VALUES].T)

    def _table(self) -> Floats:
        self._pack()
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def _pack(self) -> None:
        if not self._waiting:
            return
        (times_s, values), self._waiting = zip(*self._waiting, strict=True), []
        bounds = np.full((len(values), len(_BOUNDS)), math.nan)
        if dict in map(type, values):  # An estimate, or a large array, which has no `value`.
            of_estimate = itemgetter(*_BOUNDS)
            bounds[:] = [
                of_estimate(one) if type(one) is dict and "value" in one else _NO_BOUNDS for one in values
            ]
            values = tuple(one.get("value") if type(one) is dict else one for one in values)
        rows = np.column_stack([times_s, bounds, self._numbers(values)])
        now, before = rows[:, 1:], np.vstack([self._blocks[-1][-1], rows[:-1]])[:, 1:]
        changed = ((now != before) & ~(np.isnan(now) & np.isnan(before))).any(axis=1)
        if changed.any():
            self._blocks.append(rows[changed])

    def _numbers(self, values: tuple[Any, ...]) -> Floats:
        rows = [row for row, one in enumerate(values) if one is not None and type(one) is not dict]
        if str in map(type, values):
            rows = [row for row in rows if not is_text(values[row])]
        parts: list[tuple[list[int], Floats]]
        try:
            parts = [(rows, np.array([values[row] for row in rows], float))] if rows else []
        except ValueError:  # Their sizes differ.
            parts = [([row], np.array([values[row]], float)) for row in rows]
        if parts and self._is_new:
            size, self._is_new = parts[0][1][0].size, False
            if 0 < size <= self._most_numbers:
                self._width, more = size, ((0, 0), (0, size - 1))
                self._blocks = [np.pad(block, more, constant_values=math.nan) for block in self._blocks]
        found = np.full((len(values), max(self._width, 1)), math.nan)
        for places, numbers in parts:
            self._sizes[numbers[0].size] += len(places)
            if numbers[0].size == self._width > 0:
                found[places] = numbers.reshape(len(places), -1)
        return found


class Group:
    """The readings, commands or truths of a run, by name."""

    def __init__(self, most_numbers: float) -> None:
        self.quantities: dict[str, Quantity] = {}
        self.texts: dict[str, str] = {}
        """Those that are text at present. A new dictionary at each change."""
        self._most_numbers = most_numbers
        self._last: dict[str, Any] = {}

    def add(self, time_s: float, present: dict[str, Any]) -> None:
        last, self._last = self._last, present
        if present.keys() != last.keys():
            present = present | {name: None for name in last if name not in present}
            self.quantities |= {
                name: Quantity(self._most_numbers) for name in present if name not in self.quantities
            }
        for name, plain in present.items():
            if plain != last.get(name):
                self.quantities[name].add(time_s, plain)
                if name in self.texts or type(plain) is str:
                    self.texts = {each: text for each, text in present.items() if is_text(text)}
