"""The figures of a run's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trocar.core.alarms import Severity
from trocar.core.states import State
from trocar.formats.recording.history import Span
from trocar.formats.report import Plot
from trocar.studies.recorded.summary import Summary

_STATE_COLOURS = dict(zip(State, ("#b8bfca", "#1b7f4b", "#e69f00", "#b3261e"), strict=True))
_SEVERITY_COLOURS = dict(zip(Severity, ("#56b4e9", "#7b5ea7", "#e69f00", "#b3261e"), strict=True))
_MOST_POINTS = 4000
"""More than a page can show, and few enough for a light vector file."""


def timeline(summary: Summary) -> Plot:
    def draw(figure: Any) -> None:
        axes, history = figure.subplots(), summary.history
        codes = list(dict.fromkeys(span.value.code for span in history.alarms))
        _bars(axes, 0, history.states, 0.6)
        for row, code in enumerate(codes, 1):
            _bars(axes, row, [span for span in history.alarms if span.value.code == code], 0.6)
        _name_rows(axes, ["state", *codes])

    return Plot("The state, and each alarm for as long as it was shown", draw, "timeline")


def timelines(summaries: Mapping[str, Summary]) -> Plot:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for row, summary in enumerate(summaries.values()):
            _bars(axes, row, summary.history.states, 0.4)
            _bars(
                axes, row + 0.35, sorted(summary.history.alarms, key=lambda span: span.value.severity), 0.15
            )
        _name_rows(axes, list(summaries))

    return Plot("Each run's state, and under it the alarms", draw, "timeline")


def _bars(axes: Any, row: float, spans: list[Span], height: float) -> None:
    colours = [
        _STATE_COLOURS[value] if isinstance(value, State) else _SEVERITY_COLOURS[value.severity]
        for value, _, _ in spans
    ]
    extents = [(span.start_s, span.duration_s) for span in spans]
    # The edge keeps an alarm of one tick visible.
    axes.broken_barh(extents, (row - height / 2, height), facecolor=colours, edgecolor=colours, linewidth=1)


def _name_rows(axes: Any, names: list[str]) -> None:
    from matplotlib.patches import Patch

    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Time, s", ylim=(max(len(names), 4) - 0.4, -0.6))
    key = {state.value: colour for state, colour in _STATE_COLOURS.items()}
    key |= {severity.name.lower(): _SEVERITY_COLOURS[severity] for severity in list(Severity)[:2]}
    handles = [Patch(color=colour, label=name) for name, colour in key.items()]
    axes.legend(handles=handles, ncols=len(key), frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))


def trace(summary: Summary, reading: str) -> Plot:
    def draw(figure: Any) -> None:
        history, comparison = summary.history, summary.comparisons.get(reading)
        shown = history.bounded(reading)
        value, low, high, radius = shown
        panels = figure.subplots(value.shape[1], sharex=True, squeeze=False)[:, 0]
        for column, axes in enumerate(panels):
            kept = _extremes(value[:, column])
            time_s, middle = history.time_s[kept], value[kept, column]
            under, over = (
                np.fmin(low[kept], middle - radius[kept]),
                np.fmax(high[kept], middle + radius[kept]),
            )
            if np.isfinite(over).any():
                axes.fill_between(time_s, under, over, color="#a9cdea", linewidth=0, label="95% bound")
            axes.plot(time_s, middle, color="#0b5c9e", linewidth=1, label="shown")
            if comparison:
                kept = _extremes(comparison.truth[:, column])
                truth = comparison.time_s[kept], comparison.truth[kept, column]
                axes.plot(*truth, color="#d55e00", linewidth=0.8, linestyle="--", label="truth")
            axes.set_ylabel(
                f"{'xyz'[column]}, {summary.unit(reading)}" if len(panels) > 1 else _label(summary, reading)
            )
        panels[0].legend(ncols=3, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
        panels[-1].set_xlabel("Time, s")

    spec = summary.run.readings.get(reading)
    return Plot(f"{reading}: {spec.meaning}" if spec else reading, draw, reading)


def error_curves(summaries: Mapping[str, Summary], reading: str) -> Plot:
    def draw(figure: Any) -> None:
        axes, percents = figure.subplots(), np.linspace(0, 100, 401)
        for run, summary in summaries.items():
            if reading in summary.scored:
                errors = np.nanpercentile(summary.comparisons[reading].errors, percents)
                axes.plot(errors, percents, label=f" {run}")  # A label that starts with _ would be hidden.
                axes.set_xlabel(f"Error of {_label(summary, reading)}")
        axes.set(ylabel="Samples within it, %", ylim=(0, 101))
        axes.set_xlim(left=0)
        axes.legend(handles=axes.lines, frameon=False, loc="lower right")

    return Plot(f"How the error of {reading} is distributed", draw, f"{reading} errors")


def _label(summary: Summary, reading: str) -> str:
    unit = summary.unit(reading)
    return f"{reading.removesuffix('_' + unit.lower()).replace('_', ' ')}, {unit}" if unit else reading


def _extremes(values: Any) -> Any:
    """The indices to draw: the lowest and highest of each stretch, so that no peak or gap is thinned away."""
    stretch = -(-2 * len(values) // _MOST_POINTS)
    if stretch <= 2:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % stretch), "edge").reshape(-1, stretch)
    starts = stretch * np.arange(len(stretches))
    return np.unique([starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])
