"""One recording's numbers: outcomes, errors, states, alarms and streams."""

from collections.abc import Iterator, Mapping
from typing import Any

from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.core.plugins import PROCEDURES, load
from trocar.core.states import State
from trocar.core.streams import Health
from trocar.formats.recording import Label, Recording
from trocar.formats.recording.history import History, Span, read_history
from trocar.formats.recording.outcomes import Outcomes
from trocar.formats.report import Rows
from trocar.studies.recorded.errors import Comparison


class Summary:
    def __init__(self, path: PathLike, truths: Mapping[str, str]) -> None:
        """`truths` names, for a reading, the recorded stream that measures the same thing."""
        recording = Recording(path)
        self.run = recording.run
        measured = self.run.numeric_inputs
        for stream in set(truths.values()).difference(measured):
            raise unknown_name("stream of numbers", stream, measured, file=path)
        self.history = read_history(recording, truths.values())
        self.notes = list(recording.notes)
        self.outcomes: dict[str, Any] = {}
        self.plotted: list[str] = []
        self.comparisons: dict[str, Comparison] = {}
        self.true_names: dict[str, str] = {}
        for prefix, share, outcomes in self._guides():
            self.outcomes |= {prefix + name: value for name, value in outcomes.figures(share).items()}
            self.plotted += [prefix + name for name in outcomes.plotted if name in share.readings]
            for reading, truth in outcomes.truths.items():
                if reading in share.readings and truth in share.truths:
                    self.comparisons[prefix + reading] = Comparison.of(
                        share.readings[reading], share.truths[truth]
                    )
                    self.true_names[prefix + reading] = "the phantom's truth"
        for reading, stream in truths.items():
            self._compare(reading, stream)
        self.plotted += [name for name in self.comparisons if name not in self.plotted]

    @property
    def is_simulated(self) -> bool:
        return self.run.label is Label.SIMULATED

    @property
    def scored(self) -> list[str]:
        return [name for name, comparison in self.comparisons.items() if comparison.reading.shown.any()]

    def unit(self, reading: str) -> str:
        return self.run.readings[reading].unit if reading in self.run.readings else ""

    def figures(self) -> dict[str, Any]:
        return {
            "procedure": self.run.procedure or "none",
            "duration_s": self.history.duration_s,
            "missed_ticks": self.history.status.missed_ticks if self.history.status else None,
            **self.outcomes,
        }

    def errors(self) -> Rows:
        return [
            {"reading": name, "against": self.true_names[name], **comparison.scores()}
            for name, comparison in self.comparisons.items()
        ]

    def states(self) -> Rows:
        spans = self.history.states
        return [
            {
                "state": state.value,
                "times": sum(span.value is state for span in spans),
                "total_s": _share(spans, state) * (spans[-1].end_s - spans[0].start_s),
                "percent": 100 * _share(spans, state),
            }
            for state in State
        ]

    def alarms(self) -> Rows:
        return [
            {
                "from_s": span.start_s,
                "lasted_s": span.duration_s,
                "severity": span.value.severity.name.lower(),
                "code": span.value.code,
                "cause": span.value.cause,
            }
            for span in self.history.alarms
        ]

    def streams(self) -> Rows:
        health, status = self.history.health, self.history.status
        return [
            {
                "stream": name,
                "samples": stream.accepted,
                "mean_rate_hz": stream.accepted / (self.history.duration_s + self.run.tick_s),
                "healthy_percent": 100 * _share(health[name], Health.OK) if name in health else None,
                "outages": sum(
                    span.value not in (Health.OK, Health.WAITING) for span in health.get(name, ())
                ),
                "dropped": sum(stream.dropped.values()),
                "reasons": ", ".join(stream.dropped) or None,
            }
            for name, stream in (status.streams.items() if status else ())
            if stream.accepted or stream.dropped
        ]

    def _guides(self) -> Iterator[tuple[str, History, Outcomes]]:
        """Each guide's prefix, its share of the history, and what its procedure reports."""
        procedures = {"": self.run.procedure} if self.run.procedure else {}
        if self.run.composition:
            procedures = {
                name: one.calibration.procedure for name, one in self.run.composition.guides.items()
            }
        for guide, procedure in procedures.items():
            if procedure not in PROCEDURES.names():
                self.notes.append(f"The procedure {procedure} is not installed, so its outcomes are missing.")
            elif reference := PROCEDURES[procedure].outcomes:
                yield (
                    guide and f"{guide}.",
                    self.history.of(guide) if guide else self.history,
                    load(reference),
                )

    def _compare(self, reading: str, stream: str) -> None:
        readings, path = self.history.readings, self.history.recording.path
        scorable = [name for name, quantity in readings.items() if quantity.width]
        if reading not in scorable:
            raise unknown_name("reading of a number or a point", reading, scorable, file=path)
        truth = self.history.inputs[stream]
        if truth.width != readings[reading].width:
            cause = f"{stream} has no samples of {readings[reading].width} numbers, as {reading} has"
            raise InputError(cause, "See its streams with 'trocar inspect'", file=path)
        # A guide must not be scored on the tick at which it read the very sample that it is scored against.
        self.comparisons[reading] = Comparison.of(readings[reading], truth, just_before=True)
        self.true_names[reading] = f"the stream {stream}"


def _share(spans: list[Span], value: object) -> float:
    return sum(span.duration_s for span in spans if span.value == value) / sum(
        span.duration_s for span in spans
    )
