"""The report of one recording, or the comparison of several."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.formats.report import Evidence, Report, Rows, columns_of, plain, source_of
from trocar.studies.recorded import plots
from trocar.studies.recorded.summary import Summary

_METHOD = (
    "Errors are in each reading's unit, of the value that was shown at each new value of the truth. "
    "Successive samples are not independent."
)


def report_runs(*recordings: PathLike, truths: Mapping[str, str] | None = None) -> Report:
    """Outcomes, errors, states, alarms and streams of a recording, or of several side by side.

    `truths` names, for a reading, a recorded stream that measures the same thing in the same frame and unit.
    A phantom's own truth needs no naming.
    """
    summaries = {name: Summary(path, truths or {}) for name, path in _named(recordings).items()}
    kinds = {summary.is_simulated for summary in summaries.values()}
    evidence: Evidence = (
        "real and simulated" if len(kinds) > 1 else "simulated" if True in kinds else "your data"
    )
    scored = list(dict.fromkeys(name for summary in summaries.values() for name in summary.scored))
    curves = [plots.error_curves(summaries, reading) for reading in scored]
    notes = [f"{run}: {note}" for run, summary in summaries.items() for note in summary.notes]
    notes.append(_METHOD if scored else "No truth was recorded. Name a stream that holds it with --truth.")
    if len(summaries) > 1:
        tables = _by_procedure(summaries) | _stacked({run: _tables(one) for run, one in summaries.items()})
        figures = {"recordings": len(summaries)}
        return Report(
            "Runs compared", evidence, figures, tables, notes, [plots.timelines(summaries), *curves]
        )
    ((run, summary),) = summaries.items()
    drawn = [plots.timeline(summary), *(plots.trace(summary, name) for name in summary.plotted), *curves]
    return Report(f"Run {run}", evidence, _heading(summary), _tables(summary), notes, drawn)


def _named(recordings: Sequence[PathLike]) -> dict[str, PathLike]:
    """By file name alone, since folders are often named for patients. Namesakes are numbered in order."""
    if not recordings:
        raise InputError("there is no recording to report on", "Name one or more")
    if len({os.path.realpath(path) for path in recordings}) < len(recordings):
        raise InputError("a recording is named twice", "Name each once")
    stems = [Path(source_of(path)).stem for path in recordings]
    if len(set(stems)) < len(stems):
        stems = [f"{number} {stem}" for number, stem in enumerate(stems, 1)]
    return dict(zip(stems, recordings, strict=True))


def _heading(summary: Summary) -> dict[str, Any]:
    recording = summary.history.recording
    return {
        "recorded": recording.started.strftime("%Y-%m-%d %H:%M UTC"),
        "devices": recording.run.label.value.lower(),
        **summary.figures(),
    }


def _tables(summary: Summary) -> dict[str, Rows]:
    return {
        "errors": summary.errors(),
        "states": summary.states(),
        "alarms": summary.alarms(),
        "streams": summary.streams(),
    }


def _stacked(tables_by_run: Mapping[str, Mapping[str, Rows]]) -> dict[str, Any]:
    stacked: dict[str, list[Mapping[str, Any]]] = {}
    for run, tables in tables_by_run.items():
        for name, rows in tables.items():
            stacked.setdefault(name, []).extend({"run": run, **row} for row in rows)
    return stacked


def _by_procedure(summaries: Mapping[str, Summary]) -> dict[str, Rows]:
    """A row for each run, and the spread of each figure over the runs, which are independent."""
    runs: dict[str, list[dict[str, Any]]] = {}
    for run, summary in summaries.items():
        errors = {f"{row['reading']}_rmse": row["rmse"] for row in summary.errors()}
        runs.setdefault(summary.run.procedure or "none", []).append(
            {"run": run, **_heading(summary), **errors}
        )
    across = []
    for procedure, rows in runs.items():
        for name in columns_of(rows):
            values = [value for row in rows if isinstance(value := plain(row.get(name)), int | float)]
            if len(values) > 1:
                spread = {
                    "mean": mean(values),
                    "sd": stdev(values),
                    "lowest": min(values),
                    "highest": max(values),
                }
                across.append({"procedure": procedure, "figure": name, "runs": len(values), **spread})
    return {"across_runs": across} | {f"{procedure}_runs": rows for procedure, rows in runs.items()}
