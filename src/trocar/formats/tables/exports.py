"""The stacked headers of Motive, Vicon, TRC, BIOPAC and LabChart exports."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from trocar.formats.tables.cells import is_value
from trocar.formats.tables.names import with_unit

Row = Sequence[str]

_VICON_SECTION = re.compile(r"(?m)^([A-Z][A-Za-z ]+)[,;\t]*\n[\d.]+[,;\t]*\n.*\nFrame[,;\t]Sub Frame")


class Header(NamedTuple):
    names: list[str]
    last_row: int
    """Index of the last row above the data."""
    settings: Sequence[Row] = ()
    """What the header states in a way of its own, as lines of a preamble."""


def export_header(rows: Sequence[Row]) -> Header | None:
    """`rows` are a file's first, without empty cells at their ends."""
    for index, row in enumerate(rows):
        start = [cell.casefold() for cell in row[:2]]
        if start == ["frame", "sub frame"]:
            return _vicon(rows, index)
        if start == ["frame#", "time"] and index + 1 < len(rows):
            return _trc(rows, index)
        if start[:1] == ["frame"] and index > 2 and [*rows[0][:1]] == ["Format Version"]:
            return _motive(rows, index)
        if start[:1] == ["channeltitle="]:
            return _labchart(rows)
        channels = re.fullmatch(r"(\d{1,3}) channels?", " ".join(row))
        if channels and any("/sample" in " ".join(above) for above in rows[:index]):
            return _biopac(rows, index, int(channels[1]))
    return None


def vicon_sections(text: str) -> Iterator[tuple[str, int, str]]:
    """The title, first line and text of each table in a file such as Nexus writes: devices, trajectories."""
    if "Sub Frame" not in text[:100_000]:
        return
    starts = list(_VICON_SECTION.finditer(text))
    for found, following in zip_longest(starts, starts[1:]):
        end = following.start() if following else len(text)
        yield found[1], text.count("\n", 0, found.start()) + 1, text[found.start() : end]


def under_labels(labels: Row, names: Row) -> list[str]:
    """Each name after the label that stands above it, or above a name to its left."""
    spread = accumulate([*labels, *[""] * len(names)], lambda left, own: own or left)
    return [f"{label} {name}".strip() if name else "" for label, name in zip(spread, names, strict=False)]


def _vicon(rows: Sequence[Row], index: int) -> Header:
    labels = rows[index - 1] if index and not any(rows[index - 1][:2]) else []
    rates = [["Sample rate", *row] for row in rows[:index] if len(row) == 1 and is_value(row[0])]
    names = under_labels(labels, rows[index])
    units = next(iter(rows[index + 1 :]), ["0"])
    has_units = not any(map(is_value, units[:1]))
    if has_units:
        names[2:] = map(with_unit, names[2:], [*units[2:], *[""] * len(names)])
    return Header(names, index + has_units, rates[-1:])


def _trc(rows: Sequence[Row], index: int) -> Header:
    axes = [cell[:1] for cell in rows[index + 1][2:]]
    settings = list(zip(*rows[max(index - 2, 0) : index], strict=False))
    return Header(["Frame", "Time (s)", *under_labels(rows[index][2:], axes)], index + 1, settings)


def _motive(rows: Sequence[Row], index: int) -> Header | None:
    """The rows above the axes give each column's type, name, ID and property. Versions differ between."""
    stack = [row[2:] for row in rows[1:index] if row]
    if len(stack) < 3:
        return None
    columns = zip_longest(stack[1], stack[-1], rows[index][2:], fillvalue="")
    names = [" ".join(filter(None, parts)) for parts in columns]
    return Header([*rows[index][:2], *names], index, [["Angle units", "deg"]])


def _biopac(rows: Sequence[Row], index: int, channels: int) -> Header | None:
    """A line for each channel's label and one for its unit; then `CH1` and so on, above their counts."""
    last = index + 2 * channels
    if last + 2 >= len(rows):
        return None
    lines = [" ".join(row) for row in rows[index + 1 : last + 1]]
    names = list(map(with_unit, lines[::2], lines[1::2]))
    header = rows[last + 1]
    if not any(re.fullmatch(r"CH\d+", cell) for cell in header):
        return Header(["Time"] * (len(header) > channels) + names, last)
    times = [with_unit("Time", unit) for unit in header[:-channels]]
    names = [f"{channel}: {name}" for channel, name in zip(header[-channels:], names, strict=False)]
    counts = rows[last + 2][-channels:]
    # A channel at a lower rate has fewer samples, but none has only one.
    has_counts = all(re.fullmatch(r"(?:[2-9]|[1-9]\d+)(?: samples)?", cell) for cell in counts)
    return Header(times + names, last + 1 + (has_counts and not any(rows[last + 2][:-channels])))


def _labchart(rows: Sequence[Row]) -> Header | None:
    settings = {row[0]: row[1:] for row in rows if row and row[0].endswith("=")}
    first = next((index for index, row in enumerate(rows) if row and row[0] not in settings), None)
    if first is None:
        return None
    titles, units = settings.get("ChannelTitle=", []), settings.get("UnitName=", [])
    names = list(map(with_unit, titles, [*(unit.strip("*") for unit in units), *[""] * len(titles)]))
    spare = sum(not cell.startswith("#") for cell in rows[first]) - len(names)
    # A comment stands after the channels, on its row alone.
    return Header([*["Time (s)", "Date"][: max(spare, 0)], *names, ""], first - 1)
