"""What a rig file may set for a resection. Every default is ours."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from trocar.core.validation import Schema
from trocar.models.ablation import Setting
from trocar.procedures.breathing.settings import Settings as OrganSettings
from trocar.procedures.resection.interface import MOST_KEEP_OUTS, Disc, Margin
from trocar.procedures.scan.settings import Settings as ScanSettings
from trocar.procedures.tendon.settings import Settings as ToolSettings

MARGIN_MM = 1.25
_STEERING = {
    "axes": "xy",
    "aims": ("orientation", "limits"),
    "direction": (0.0, 0.0, 1.0),
    "speed_mm_s": 25.0,
    "max_tip_speed_mm_s": 60.0,
}
_MOVED_MM = 1.5
"""A fix of the marker that misses by more has slipped."""


class Settings(Schema):
    scan: ScanSettings
    """With `image_to_probe`."""
    tool: dict[str, object] = Field(default_factory=dict)
    """Those of `tendon`, where they differ from what a resection gives it."""

    powers_w: list[PositiveFloat] = Field(min_length=1, max_length=8)
    """Each layer gets the strongest that can cut it thinly enough."""
    setting: Setting = Setting()
    """The rest of what the laser is set to, as for `laser`."""
    margin_mm: Margin = MARGIN_MM
    overcut_mm: Annotated[float, Field(ge=0.2, le=2)] = 0.5
    """How much deeper than the margin the accepted volume goes."""
    clearance_mm: Annotated[float, Field(ge=0.5, le=5)] = 1.2
    """Between the accepted volume and a vessel or a keep-out."""
    keep_outs_mm: list[Disc] = Field(default=[], max_length=MOST_KEEP_OUTS)
    """x, y and radius in the tissue's frame."""
    fluid_share: Annotated[float, Field(gt=0, lt=1)] = 0.4
    """What is darker than this share of the tissue's grey is blood."""

    layer_mm: Annotated[float, Field(ge=0.1, le=2)] = 1.0
    speed_mm_s: Annotated[float, Field(ge=1, le=25)] = 16.0
    """Of the beam over the tissue, at most."""
    path_tolerance_mm: Annotated[float, Field(ge=0.1, le=2)] = 1.0
    aim_sd_mm: Annotated[float, Field(ge=0, le=1)] = 0.12
    """Of where the beam is measured to land on the moving tissue."""
    measure: Literal["stereo", "oct"] = "stereo"
    measurement_sd_mm: PositiveFloat = 0.2
    """Of a measured depth in a rough crater. OCT does better."""
    last_scan: bool = True

    latency_s: Annotated[float, Field(ge=0, le=0.1)] = 0.02
    """From a change of `permit` until the beam follows."""
    max_latency_s: Annotated[float, Field(ge=0, le=0.2)] = 0.08
    """The same at worst, which includes the time that the laser takes to let an old `permit` expire."""

    @property
    def tool_settings(self) -> ToolSettings:
        return ToolSettings.model_validate(_STEERING | self.tool)

    @property
    def organ_settings(self) -> OrganSettings:
        return OrganSettings(tolerance_mm=_MOVED_MM)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tool = self.tool_settings
        if tool.circle or tool.path:
            raise ValueError("the tool follows the plan, so it takes no circle or path")
        if self.scan.image_to_probe is None:
            raise ValueError("scan.image_to_probe is needed, to build the volume")
        if self.scan.output == "torque":
            raise ValueError('the arm is parked between scans, so scan.output must be "servo" or "pose"')
        if self.scan.mode != "sweep":
            raise ValueError('scan.mode must be "sweep"')
        if self.latency_s > self.max_latency_s:
            raise ValueError("latency_s must not exceed max_latency_s")
        return self
