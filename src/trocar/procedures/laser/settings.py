"""The guide's settings, as a rig file holds them."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from trocar.core.validation import Schema
from trocar.models.ablation.dose import Setting


class Settings(Schema):
    setting: Setting = Setting()
    """What the laser is set to. A value that every calibration cut had may be left out, except `laser`."""
    target_mm: PositiveFloat = 0.85
    threshold_mm: Annotated[float, Field(gt=0, title="limit")] = 1.3
    """At most 1 cut in 1,000 of the calibrated tissue passes this."""
    auto_stop: bool = False
    """Whether permission is withdrawn at the target."""
    interlocked: bool = False
    """Whether the output `permit` really gates the beam. If not, dose counts whenever the pedal is down."""
    latency_s: Annotated[float, Field(ge=0, le=1)] = 0.02
    """From withdrawing permission until the beam is off."""
    max_latency_s: Annotated[float, Field(ge=0, le=2)] = 0.1
    """The same at worst, which includes the time that the laser takes to let an old `permit` expire."""
    warning_s: Annotated[float, Field(ge=0)] = 0.4
    """How much cutting before the threshold the warning sounds: enough for a person to lift a foot."""
    footswitch_silence_s: Annotated[float, Field(gt=0, le=1)] = 0.1
    steered: bool = False
    """Whether the output `path` steers the beam, so that paths may be drawn."""
    field_mm: Annotated[float, Field(gt=0, le=1000)] = 24.0
    """The width of the video's view. Paths are in mm from its middle, x to the right and y down."""
    field_height_mm: Annotated[float, Field(gt=0, le=1000)] | None = None
    """Its height. Without it the video's own shape tells, and with no video the field is square."""
    beam_radius_mm: PositiveFloat = 0.25
    beam_spread_rad: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The beam's half angle far from its focus. With 0, distance is taken to make a cut no shallower."""
    working_distance_mm: PositiveFloat | None = None
    """What the input `surface` reads at the focus. Without it, the first surface is taken to be in focus."""
    surface_sd_mm: PositiveFloat = 0.05
    """The noise of the input `surface`."""
    surface_blur_mm: Annotated[float, Field(ge=0, le=10)] = 0.1
    """The SD of its blur across the surface. It is taken as half a pixel at least."""
    tissue_sd_mm: PositiveFloat = 0.03
    """The error of the input `tissue`, including what the scanner's lag adds."""
    measurement_sd_mm: PositiveFloat = 0.02
    measurement_at: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Where along the path the input `depth` looks."""
    tick_s: Annotated[float, Field(ge=0.001, le=0.05)] = 0.005

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.target_mm >= self.threshold_mm:
            raise ValueError("target_mm must be below threshold_mm")
        if self.latency_s > self.max_latency_s:
            raise ValueError("latency_s must not exceed max_latency_s")
        if self.auto_stop and not self.interlocked:
            raise ValueError(
                "auto_stop needs interlocked = true, with the output 'permit' wired to the laser"
            )
        return self
