"""The settings and exposures that a calibration covers."""

from typing import Any

import numpy as np
from pydantic import PositiveFloat

from trocar.core.validation import Schema
from trocar.procedures.laser.cuts import LABELS, Cuts, Shots

ROUNDING = 1 + 1e-9
# A drawn line or a power meter never repeats a calibrated value exactly.
_SETTING_TOLERANCE = 1.01
_DEPTH_MARGIN = 2.0


class Span(Schema):
    low: float = 0.0
    high: float = 0.0
    zero: bool = False
    """Whether some cuts had none of it: a fixed spot, or no pulses."""


class Coverage(Schema):
    """Each setting is covered between its own extremes, in any combination; the interval widens between them."""

    numbers: dict[str, Span]
    labels: dict[str, list[str]]
    longest_exposure_s: PositiveFloat
    shortest_beam_on_s: PositiveFloat
    longest_beam_on_s: PositiveFloat
    deepest_mm: PositiveFloat
    """Bars combinations far stronger than any that was cut, such as the highest power for the longest time."""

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
            deepest_mm=_DEPTH_MARGIN * max(cuts.depth_mm.max(), 1e-6),
        )

    def sole_values(self) -> dict[str, Any]:
        """The settings that had one value in every cut, which a user need not repeat."""
        numbers = {
            name: span.high
            for name, span in self.numbers.items()
            if span.low == span.high and (not span.zero or not span.high or name in ("pulse_s", "duty"))
        }
        return numbers | {name: values[0] for name, values in self.labels.items() if len(values) == 1}

    def objections(self, shots: Shots) -> list[str]:
        """For each shot, why it is not covered, or an empty string."""
        reasons = [""] * len(shots)

        def object_to(rows: Any, name: str, values: Any, limit: str) -> None:
            for row in np.flatnonzero(rows):
                shown = repr(str(values[row])) if name in LABELS else f"{values[row]:g}"
                reasons[row] = reasons[row] or f"{name} {shown} is outside the calibration, which {limit}"

        for name, column in shots.settings.items():
            if name in self.labels:
                known = self.labels[name]
                object_to(~np.isin(column, known), name, column, f"covers {', '.join(known)}")
        pulsed = shots.settings.get("mode", np.full(len(shots), "")) == "rp"
        for name, column in shots.settings.items():
            if name in self.numbers:
                span = self.numbers[name]
                inside = (column * _SETTING_TOLERANCE >= span.low) & (column <= span.high * _SETTING_TOLERANCE)
                absent = (column == 0) & span.zero & ~(pulsed & (name == "pulse_s") & (span.high > 0))
                object_to(~inside & ~absent, name, column, f"covers {_spell(span)}")
            elif name not in self.labels and name != "duty":
                stated = column != 0 if name == "pulse_s" else np.ones(len(shots), dtype=bool)
                object_to(stated, name, column, "does not record it: leave it out, or state it when fitting")
        for name in (*self.labels, *self.numbers):
            if name not in shots.settings and (name not in ("pulse_s", "duty") or pulsed.any()):
                reasons = [reason or f"{name} is not stated, and the calibration needs it" for reason in reasons]

        longest_s, beam_s = self.longest_exposure_s, self.longest_beam_on_s
        inside = (shots.exposure_s >= 0) & (shots.exposure_s <= longest_s * ROUNDING)
        object_to(~inside, "exposure_s", shots.exposure_s, f"covers 0 to {longest_s:g}")
        too_long = shots.beam_on_s > beam_s * ROUNDING
        object_to(too_long, "exposure_s", shots.exposure_s, f"has the beam on for at most {beam_s:g} s")
        return reasons

    def summary(self) -> dict[str, str]:
        numbers = {name: _spell(span) for name, span in self.numbers.items() if span.high}
        labels = {name: ", ".join(values) for name, values in self.labels.items()}
        return {"exposure_s": f"0 to {self.longest_exposure_s:g}", **numbers, **labels}


def _spell(span: Span) -> str:
    values = f"{span.low:g}" if span.low == span.high else f"{span.low:g} to {span.high:g}"
    return f"{values} or none" if span.zero and span.high else values
