"""The description of a run, which heads its recording."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict

from trocar import __version__
from trocar.core.calibration import Calibration
from trocar.core.samples import Kind


class Label(StrEnum):
    """Where the data come from. Every display shows it."""

    LIVE = "LIVE"
    SIMULATED = "SIMULATED"
    REPLAY = "REPLAY"


class Run(BaseModel):
    """All that is needed, besides the ticks, to compute a run's decisions again."""

    # Unknown keys are ignored, so that a later release may add some without a new format version.
    model_config = ConfigDict(frozen=True)

    procedure: str | None
    """None, like `calibration`, where a rig only records."""
    calibration: Calibration | None
    settings: dict[str, Any] = {}
    """The guide's settings, with every default filled in."""
    label: Label
    tick_s: float
    inputs: dict[str, Kind]
    """The guide's inputs, and any streams that are only recorded."""
    outputs: dict[str, Kind] = {}
    faults: dict[str, str] = {}
    """What can be injected into the phantom: each name with a label."""
    controls: dict[str, str] = {}
    """The phantom's physical controls: each name with a label."""
    rig: dict[str, Any] = {}
    """The rig file's content, without folders, since those are often named for patients."""
    written_by: str = f"trocar {__version__}"
