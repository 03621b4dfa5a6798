"""What a recording holds besides its ticks: the run's description, and the status that displays show."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from trocar import RELEASE
from trocar.core.calibration import Calibration
from trocar.core.guide import Reading
from trocar.core.interface import Interface, ReadingSpec
from trocar.core.samples import Kind


class Label(StrEnum):
    """Where the data come from. Every display shows it."""

    LIVE = "LIVE"
    SIMULATED = "SIMULATED"
    REPLAY = "REPLAY"


class Member(NamedTuple):
    calibration: Calibration
    settings: dict[str, Any]


class Composition(BaseModel):
    """A rig's several guides, as `core.composite.Composite` takes them."""

    guides: dict[str, Member]
    wires: dict[str, str]
    transforms: dict[str, list[list[float]]]


class Run(BaseModel):
    """All that is needed, besides the ticks, to compute a run's decisions again."""

    # Unknown keys are ignored, so that a later release may add some without a new format version.
    model_config = ConfigDict(frozen=True)

    procedure: str | None
    """None, like `calibration`, where a rig only records. Several guides' names are joined by `+`."""
    calibration: Calibration | None
    composition: Composition | None = None
    """In place of `calibration` and `settings`, where there are several guides."""
    settings: dict[str, Any] = {}
    """The guide's settings, with every default filled in."""
    label: Label
    tick_s: float
    inputs: dict[str, Kind]
    """The guide's inputs, and any streams that are only recorded."""
    outputs: dict[str, Kind] = {}
    readings: dict[str, ReadingSpec] = {}
    actions: dict[str, dict[str, Any]] = {}
    """The JSON schema of each one's value, with its `description` and `unit`."""
    faults: dict[str, str] = {}
    """What can be injected into the phantom: each name with a label."""
    controls: dict[str, str] = {}
    """The phantom's physical controls: each name with a label."""
    rig: dict[str, Any] = {}
    """The rig file's content, without folders, since those are often named for patients."""
    written_by: str = RELEASE

    @property
    def numeric_inputs(self) -> list[str]:
        return [name for name, kind in self.inputs.items() if kind not in (Kind.IMAGE, Kind.TEXT)]

    def declaring(self, interface: Interface) -> "Run":
        actions = {name: spec.json_schema() for name, spec in interface.actions.items()}
        return self.model_copy(update={"readings": dict(interface.readings), "actions": actions})


class StreamStatus(NamedTuple):
    rate_hz: float
    accepted: int
    dropped: Mapping[str, int]
    """Samples that failed the input's checks, by reason."""
    source: str
    """Where the rig says that it comes from."""


class DeviceStatus(NamedTuple):
    summary: str
    """Such as "connected", or why it is not."""
    heard: tuple[str, ...]
    """The names that it has sent, wanted or not."""
    dropped: Mapping[str, int]
    """Messages that the link could not use, by reason."""
    connected: bool = True


class Status(NamedTuple):
    """What displays show beside the decisions. No decision depends on it."""

    streams: Mapping[str, StreamStatus]
    devices: Mapping[str, DeviceStatus]
    truth: Mapping[str, Reading]
    missed_ticks: int
