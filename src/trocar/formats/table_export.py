"""Any file of streams as one table, for a spreadsheet or a statistics program."""

from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.estimation.poses import advancing
from trocar.formats.address import Address
from trocar.formats.recording.history import Span
from trocar.formats.recording.reader import Recording, is_recording
from trocar.formats.recording.table import history_columns, shared_rows, spread, stream_columns, whole_history
from trocar.formats.sources import open_source
from trocar.formats.streams import Source


def exported_columns(path: PathLike) -> tuple[dict[str, Any], list[str]]:
    """The columns, and notes on them. Devices' texts are left out, as they may name a patient."""
    file, part, rate_hz = Address.parse(path)
    if not (part or rate_hz) and file.is_file() and is_recording(file):
        recording = Recording(file)
        columns, notes = _run_columns(recording), recording.notes
    else:
        columns, notes = _source_columns(open_source(path))
    if not len(columns["time_s"]):
        raise InputError("it holds no numbers", "See what it holds with 'trocar inspect'", file=file)
    return columns, notes


def _run_columns(recording: Recording) -> dict[str, Any]:
    history = whole_history(recording)
    columns: dict[str, Any] = history_columns(history)
    time_s = columns["time_s"]
    if recording.run.procedure and len(time_s):
        columns["state"] = _standing(history.states, time_s)
        columns |= {f"reading_{name}": _standing(spans, time_s) for name, spans in history.texts.items()}
        for name, truth in history.truths.items():
            if truth.width:
                values = truth.at(time_s).value
                columns |= spread(f"truth_{name}", None, values, np.arange(len(time_s)), len(time_s))
    return columns


def _standing(spans: list[Span], time_s: Floats) -> list[str]:
    """As it was on the last tick before each row, like the other readings."""
    texts = np.array(["", *(text for span in spans for text in (str(span.value), ""))], object)
    return list(texts[np.searchsorted(np.ravel([span[1:] for span in spans]), time_s)])


def _source_columns(source: Source) -> tuple[dict[str, Any], list[str]]:
    streams = [source.timed(one) for one in source.numeric]
    kept = {stream.name: advancing(stream.time_s) for stream in streams}
    time_s, rows = shared_rows({stream.name: stream.time_s[kept[stream.name]] for stream in streams})
    columns, notes = {"time_s": time_s}, list(source.notes)
    for stream in streams:
        places = np.full(len(stream), -1)
        places[kept[stream.name]] = rows[stream.name]
        columns |= stream_columns(stream, places, len(time_s))
        if left_out := np.count_nonzero(places < 0):
            notes.append(f"Samples of {stream.name} whose time does not advance were left out: {left_out}.")
    return columns, notes
