"""The settings and exposures that a calibration covers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from trocar.core.arrays import Bools
from trocar.core.validation import Schema
from trocar.models.ablation.cuts import LABELS, NUMBERS, PULSE_NUMBERS, Cuts, Shots

_ROUNDING = 1 + 1e-9
# A drawn line or a power meter never repeats a calibrated value exactly.
_SETTING_TOLERANCE = 1.01
_DEPTH_MARGIN = 2.0


class Span(Schema):
    low: float = 0.0
    high: float = 0.0
    zero: bool = False
    """Whether some cuts had none of it: a fixed spot, or no pulses."""


class Coverage(Schema):
    """Each setting is covered between its own extremes, in any combination."""

    numbers: dict[str, Span]
    labels: dict[str, list[str]]
    longest_exposure_s: PositiveFloat
    shortest_beam_on_s: PositiveFloat
    longest_beam_on_s: PositiveFloat
    deepest_mm: PositiveFloat
    """Bars combinations far stronger than any cut, such as the highest power for the longest time."""

    @classmethod
    def of(cls, cuts: Cuts) -> "Coverage":
        shots = cuts.shots
        numbers, labels = {}, {}
        for name, column in shots.settings.items():
            if name in LABELS:
                labels[name] = np.unique(column).tolist()
            else:
                used = column[column > 0] if column.any() else column
                numbers[name] = Span(low=used.min(), high=used.max(), zero=not column.all())
        return cls(
            numbers=numbers,
            labels=labels,
            longest_exposure_s=shots.exposure_s.max(),
            shortest_beam_on_s=shots.beam_on_s.min(),
            longest_beam_on_s=shots.beam_on_s.max(),
            deepest_mm=_DEPTH_MARGIN * max(cuts.merged().depth_mm.max(), 1e-6),
        )

    @property
    def deepest_cut_mm(self) -> float:
        return self.deepest_mm / _DEPTH_MARGIN

    def sole_values(self) -> dict[str, Any]:
        """The settings that had one value in every cut, which a user need not repeat."""
        numbers = {
            name: span.high
            for name, span in self.numbers.items()
            if span.low == span.high and (not span.zero or not span.high or name in PULSE_NUMBERS)
        }
        return numbers | {name: values[0] for name, values in self.labels.items() if len(values) == 1}

    def objections(self, shots: Shots) -> dict[int, str]:
        """The rows of the shots that are not covered, and why."""
        reasons: dict[int, str] = {}
        exposure_s, settings = shots.exposure_s, shots.settings
        # Later objections replace earlier ones, so the most basic is the one that is given.
        inside = (exposure_s >= 0) & (exposure_s <= self.longest_exposure_s * _ROUNDING)
        for wrong, limit in (
            (
                shots.beam_on_s > self.longest_beam_on_s * _ROUNDING,
                f"has the beam on for at most {self.longest_beam_on_s:g} s",
            ),
            (~inside, f"covers 0 to {self.longest_exposure_s:g}"),
        ):
            reasons |= {row: _outside("exposure_s", f"{exposure_s[row]:g}", limit) for row in _rows(wrong)}
        pulsed = settings["mode"] == "rp" if "mode" in settings else np.zeros(len(shots), dtype=bool)
        every = np.ones(len(shots), dtype=bool)
        for name in (*NUMBERS, *LABELS):
            applies = pulsed if name in PULSE_NUMBERS else every
            if name in settings:
                wrong = applies & ~self._covers(name, settings[name])
                reasons |= {row: self._why_not(name, settings[name][row].item()) for row in _rows(wrong)}
            elif name in self.numbers or name in self.labels:
                reasons |= dict.fromkeys(
                    _rows(applies), f"{name} is not stated, and the calibration needs it"
                )
        return reasons

    def objection_to(self, name: str, value: Any) -> str:
        """Why one setting's value is not covered, or an empty string."""
        return "" if self._covers(name, np.array([value]))[0] else self._why_not(name, value)

    def _covers(self, name: str, values: NDArray[Any]) -> Bools:
        if name in self.labels:
            return np.isin(values, self.labels[name])
        if name not in self.numbers:
            return np.zeros(len(values), dtype=bool)
        span = self.numbers[name]
        inside = (span.low / _SETTING_TOLERANCE <= values) & (values <= span.high * _SETTING_TOLERANCE)
        return inside | (values == 0) if span.zero and name not in PULSE_NUMBERS else inside

    def _why_not(self, name: str, value: Any) -> str:
        if name in self.labels:
            return _outside(name, repr(value), f"covers {', '.join(self.labels[name])}")
        if name in self.numbers:
            return _outside(name, f"{value:.4g}", f"covers {_spell(name, self.numbers[name])}")
        return (
            f"the calibration does not record {name}, so this may lie outside it: if its cuts had the same, "
            f"leave {name} out here, or fit again with --set {name}={value}"
        )

    def summary(self) -> dict[str, str]:
        numbers = {name: _spell(name, span) for name, span in self.numbers.items() if span.high}
        labels = {name: ", ".join(values) for name, values in self.labels.items()}
        return {"exposure_s": f"0 to {self.longest_exposure_s:g}", **numbers, **labels}


def _rows(chosen: Bools) -> list[int]:
    return np.flatnonzero(chosen).tolist()


def _outside(name: str, value: str, limit: str) -> str:
    return f"{name} {value} is outside the calibration, which {limit}"


def _spell(name: str, span: Span) -> str:
    values = f"{span.low:g}" if span.low == span.high else f"{span.low:g} to {span.high:g}"
    return f"0 and {values}" if span.zero and span.high and name not in PULSE_NUMBERS else values
