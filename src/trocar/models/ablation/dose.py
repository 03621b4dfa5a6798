"""What a laser delivers: its settings, the time that its beam is on, and the energy that this carries."""

import math
import unicodedata
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, field_validator

from trocar.core.arrays import Floats
from trocar.core.validation import Schema

SQUARE_WAVE_DUTY = 0.5
MODES = {
    spelling: mode
    for mode, spellings in {
        "cw": ("cw", "continuous", "continuous wave"),
        "rp": ("rp", "pulsed", "pulse", "repeated pulse", "repeated pulses"),
    }.items()
    for spelling in spellings
}

_Time = TypeVar("_Time", float, Floats)


class Setting(Schema):
    """What is chosen before a cut. None is unstated; a scan time or length of 0 is a fixed spot."""

    power_w: Annotated[float, Field(gt=0)] | None = None
    scan_time_ms: Annotated[float, Field(ge=0)] | None = None
    """One pass along the line, there and back."""
    length_mm: Annotated[float, Field(ge=0)] | None = None
    mode: Literal["cw", "rp"] | None = None
    """Continuous wave, or repeated pulses."""
    pulse_s: Annotated[float, Field(ge=0)] | None = None
    duty: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of a pulse period that the beam is on."""
    tissue: str | None = None
    laser: str | None = None

    @field_validator("mode", "tissue", "laser", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any, info: Any) -> Any:
        if not isinstance(value, str):
            return value
        return MODES.get(label(value), value) if info.field_name == "mode" else label(value)

    def stated(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @property
    def pulses(self) -> tuple[float, float]:
        """The pulse length and duty, as `beam_on_s` takes them."""
        if self.mode == "rp" or (self.mode is None and self.pulse_s):
            return self.pulse_s or 0.0, self.duty or SQUARE_WAVE_DUTY
        return 0.0, 1.0


def label(text: str) -> str:
    """A name without its letter case and spacing, so that `Chicken_Muscle` is `chicken muscle`."""
    text = unicodedata.normalize("NFC", text)  # An accent may be a character of its own.
    return " ".join(text.casefold().replace("_", " ").replace("-", " ").split())


def beam_on_s(exposure_s: _Time, pulse_s: float, duty: float) -> _Time:
    """The integral of the paper's m(t), which starts with a pulse. A pulse of 0 s gives its average."""
    if not pulse_s:
        return exposure_s * duty
    periods, rest_s = divmod(exposure_s, pulse_s / duty)
    return periods * pulse_s + (rest_s + pulse_s - abs(rest_s - pulse_s)) / 2


def irradiance_w_mm2(power_w: float, beam_radius_mm: float) -> float:
    """The paper's I = P / A."""
    return power_w / (math.pi * beam_radius_mm**2)


def energy_density_j_mm2(energy_j: float, beam_radius_mm: float, length_mm: float = 0.0) -> float:
    """Energy over the area that the beam sweeps. For a fixed spot this is the paper's integral of I m(t)."""
    return energy_j / (math.pi * beam_radius_mm**2 + 2 * beam_radius_mm * length_mm)
