"""What a rig file may set for a cannulation. The two volumes are the paper's, and the rest is ours."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr

from trocar.core.validation import Schema


class Settings(Schema):
    mode: Literal["cannulate", "track", "advice"] = "cannulate"
    """`track` keeps the probe over the site and never inserts. `advice` takes only ultrasound."""

    needle_mm: Annotated[float, Field(ge=0.2, le=1.7)] = 0.51
    """The outer diameter: 0.51 is 25 gauge."""
    angle_deg: Annotated[float, Field(ge=10, le=45)] = 30.0
    speed_mm_s: Annotated[float, Field(ge=1, le=20)] = 6.0
    """At the vein's wall."""
    contact_kpa: Annotated[float, Field(ge=0.3, le=3)] = 0.6
    draw_ul: Annotated[float, Field(ge=0, le=20_000)] = 250.0
    infuse_ul: Annotated[float, Field(ge=0, le=20_000)] = 250.0
    pump_ul_s: Annotated[float, Field(ge=20, le=2000)] = 200.0
    pump_times_out: bool = False
    """States that the pump stops by itself within 0.1 s of its last command, so it may be sent a flow."""

    clearance_mm: Annotated[float, Field(ge=0.3, le=10)] = 0.5
    """Between the needle and any vessel that is not known to be a vein."""
    max_travel_mm: Annotated[float, Field(ge=2, le=50)] = 25.0
    max_attempts: Annotated[int, Field(ge=1, le=5)] = 3
    stop_force_n: Annotated[float, Field(ge=0.2, le=6)] = 2.5
    stop_contact_kpa: Annotated[float, Field(ge=10, le=60)] = 20.0
    stop_infusion_kpa: Annotated[float, Field(ge=5, le=150)] = 45.0

    robot_lag_s: Annotated[float, Field(ge=0, le=0.2)] = 0.05
    """From a command to the head's being there."""
    forecast: bool = True
    """False steers to where the arm was last seen."""
    skin_texture: bool = True
    """False registers the segmentations alone, as in the paper."""
    model: str | None = None
    """A lab's own ONNX network for ultrasound, with measured bounds. The path starts at the rig file."""

    _folder: Path = PrivateAttr(Path())

    def model_post_init(self, context: Any) -> None:
        if rig := (context or {}).get("file"):
            self._folder = Path(rig).parent

    @property
    def model_file(self) -> Path | None:
        return self._folder / os.path.expanduser(self.model) if self.model else None  # noqa: PTH111
