"""Rig files: the procedures, their calibrations, and which device feeds each input and takes each output."""

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, PrivateAttr, StrictBool

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on, refuse_newer, unknown_name
from trocar.core.files import PathLike
from trocar.core.frames import frames_of, is_rigid
from trocar.core.validation import Schema, validated
from trocar.formats.recording import Label
from trocar.links import link_settings, link_types
from trocar.procedures import live_procedures
from trocar.runtime.routes import OneOrMore, OperatorRoutes, Route, RouteOrText, with_dotted_names
from trocar.runtime.switches import PREFIX

FORMAT_VERSION = 1
PHANTOM = "phantom"
FILE = "file"

_GuideName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*$")]


class PhantomSettings(Schema):
    seed: int = Field(default=0, ge=0)
    robot: str | None = None
    """Which arm the phantom of `scan` has."""


class GuideEntry(Schema):
    """One of a rig's guides."""

    procedure: str
    calibration: Path | None = None
    settings: dict[str, Any] = Field(default_factory=dict)


class Rig(Schema):
    version: int = Field(default=FORMAT_VERSION, ge=1)
    procedure: str | None = None
    """A rig with neither this nor `guides` only records."""
    calibration: Path | None = None
    simulated: StrictBool = False
    """Whether the links lead to a simulator, such as `trocar phantom`."""
    settings: dict[str, Any] = Field(default_factory=dict)
    guides: dict[_GuideName, GuideEntry] = Field(default_factory=dict)
    wires: dict[str, str] = Field(default_factory=dict)
    """For one guide's input, another's output."""
    transforms: dict[str, str | list[list[float]]] = Field(default_factory=dict)
    devices: dict[str, dict[str, Any]]
    inputs: dict[str, RouteOrText] = Field(default_factory=dict)
    outputs: dict[str, OneOrMore[RouteOrText]] = Field(default_factory=dict)
    operator: OperatorRoutes | None = None

    _file: Path | None = PrivateAttr(default=None)

    @classmethod
    def load(cls, path: PathLike, calibration: Path | None = None) -> "Rig":
        """Read a rig file and check all that can be checked without building the procedure.

        `calibration` serves if the file names none.
        """
        try:
            limits.RIG_BYTES.check_file(path)
            data = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read the rig: {error.strerror}", "Check the path", file=path) from None
        except UnicodeError:
            raise InputError(
                "this is not UTF-8 text, as TOML must be", "Save it as UTF-8", file=path
            ) from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            remedy = "Correct it. Text needs quotes, and a Windows path needs 'single' ones"
            raise InputError(f"this is not valid TOML: {error}", remedy, file=path) from None
        return cls.parse(({"calibration": calibration} if calibration else {}) | data, Path(path))

    @classmethod
    def parse(cls, data: dict[str, Any], file: Path | None = None) -> "Rig":
        """`data` is laid out as a rig file is. Its paths are relative to `file`."""
        refuse_newer(data.get("version"), FORMAT_VERSION, file)
        data = with_dotted_names(data)
        for place, schema, table in _inner_tables(data):
            validated(schema, table, file=file, place=place)
        rig = validated(cls, data, file=file)
        rig._file = file
        rig._check_devices()
        rig._check_procedure()
        rig._check_only_live_data_drive_devices()
        return rig

    @classmethod
    def on_phantom(cls, procedure: str, seed: int = 0) -> "Rig":
        return cls.parse({"procedure": procedure, "devices": {PHANTOM: {"type": PHANTOM, "seed": seed}}})

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def title(self) -> str | None:
        return self.procedure or "+".join(self.guides) or None

    @property
    def phantom(self) -> str | None:
        """The name of the phantom device, if there is one."""
        return next((name for name in self.devices if self.type_of(name) == PHANTOM), None)

    @property
    def only_phantom(self) -> bool:
        return list(self.devices) == [self.phantom]

    @property
    def has_live_device(self) -> bool:
        return any(map(self.is_live, self.devices))

    @property
    def label(self) -> Label:
        if any(map(self.plays_file, self.devices)):
            return Label.REPLAY
        return Label.SIMULATED if self.simulated or self.phantom else Label.LIVE

    def type_of(self, device: str) -> str:
        return str(self.devices[device].get("type", ""))

    def is_live(self, device: str) -> bool:
        return self.type_of(device) != PHANTOM and not self.plays_file(device)

    def plays_file(self, device: str) -> bool:
        """Whatever its type: a video file is as much a replay as a recording is."""
        return self.type_of(device) == FILE or any(path.is_file() for path in self.paths_of(device).values())

    def paths_of(self, device: str) -> dict[str, Path]:
        return {key: value for key, value in self.settings_of(device) if isinstance(value, Path)}

    def settings_of(self, device: str) -> BaseModel:
        """A device's checked settings, with paths resolved."""
        table = {key: value for key, value in self.devices[device].items() if key != "type"}
        place = f"devices.{device}"
        if self.type_of(device) == PHANTOM:
            return validated(PhantomSettings, table, file=self.file, place=place)
        settings = link_settings(self.type_of(device), table, file=self.file, place=place)
        paths = {key: self.beside(value) for key, value in settings if isinstance(value, Path)}
        return settings.model_copy(update=paths)

    def beside(self, path: Path) -> Path:
        # Path.expanduser raises on a name such as ~draft.json.
        return (self.file.parent if self.file else Path()) / os.path.expanduser(path)  # noqa: PTH111

    def matrices(self) -> dict[str, Floats]:
        """`transforms`, with those that name files read."""
        found = {}
        for name, given in self.transforms.items():
            with blamed_on(self.file or "", f"transforms.{name}"):
                frames_of(name)
                if given == "identity":
                    found[name] = np.eye(4)
                elif isinstance(given, str):
                    from trocar.formats.tool_calibration import read_transform

                    found[name] = read_transform(self.beside(Path(given)))
                elif {len(row) for row in given} == {4} and is_rigid(np.array(given)):
                    found[name] = np.array(given)
                else:
                    raise InputError("this is not a rigid 4x4 matrix", "Give four rows, in millimetres")
        return found

    def without_folders(self) -> dict[str, Any]:
        """What a recording keeps of the rig. It has the settings already, and here they may name files."""
        content = self.model_dump(mode="json", exclude_defaults=True, exclude={"settings", "guides"})
        if self.transforms:
            content["transforms"] = {name: matrix.tolist() for name, matrix in self.matrices().items()}
        if self.calibration:
            content["calibration"] = self.calibration.name
        for device, table in content["devices"].items():
            table |= {key: path.name for key, path in self.paths_of(device).items()}
        return content

    def error(self, place: str, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, file=self.file, place=place)

    def _check_devices(self) -> None:
        types = [PHANTOM, *link_types()]
        for name in self.devices:
            if self.type_of(name) not in types:
                place = f"devices.{name}.type"
                raise unknown_name("type of device", self.type_of(name), types, file=self.file, place=place)
            if self.type_of(name) == PHANTOM and name != self.phantom:
                raise self.error(f"devices.{name}", "a rig has at most one phantom", "Remove this one")
            self.settings_of(name)
        switches = self.operator.switches() if self.operator else {}
        for place, route in (
            *((f"inputs.{name}", route) for name, route in self.inputs.items()),
            *((f"outputs.{name}", route) for name, routes in self.outputs.items() for route in routes),
            *((f"operator.{name}", route) for name, route in switches.items()),
        ):
            if route.device not in self.devices:
                raise unknown_name("device", route.device, self.devices, file=self.file, place=place)
        for name, route in switches.items():
            if not self.is_live(route.device):
                remedy = "Name a switch on a live device"
                raise self.error(f"operator.{name}", "a phantom or a file cannot be the operator", remedy)

    def _check_procedure(self) -> None:
        for name in self.inputs:
            if name == "time_s" or not name or name.startswith(PREFIX):
                raise self.error("inputs", f"an input cannot be called {name!r}", "Choose another name")
        if self.guides and (self.procedure or self.calibration or self.settings):
            remedy = "Move procedure, calibration and [settings] into a [guides.NAME] table of their own"
            raise self.error("guides", "a rig names either one procedure or several guides", remedy)
        if self.wires and not self.guides:
            raise self.error("wires", "wires join guides, and there are none", "List them under [guides]")
        for name in self.wires.keys() & self.inputs.keys():
            raise self.error(f"inputs.{name}", "a wire feeds this input already", "Remove one of the two")
        for name, guide in self.guides.items():
            self._check_guide(guide.procedure, guide.calibration, f"guides.{name}.")
        if self.procedure is not None:
            self._check_guide(self.procedure, self.calibration, "")
        elif not self.guides:
            if self.phantom or self.calibration or self.settings or self.outputs or self.operator:
                remedy = f"Name one of: {', '.join(live_procedures())}. Or keep only links and [inputs]"
                raise self.error("procedure", "none is named, so this rig can only record", remedy)
            if not self.inputs:
                raise self.error("inputs", "there is nothing to record", "List the streams under [inputs]")

    def _check_guide(self, procedure: str, calibration: Path | None, table: str) -> None:
        if procedure not in live_procedures():
            place = f"{table}procedure" if self.file else ""
            raise unknown_name("procedure", procedure, live_procedures(), file=self.file, place=place)
        if calibration is None and self.phantom is None:
            remedy = (
                f"Make one with 'trocar {procedure} fit'. To record the data for that, "
                "run a rig with only [devices] and [inputs]"
            )
            raise self.error(f"{table}calibration", "none is named", remedy)

    def _check_only_live_data_drive_devices(self) -> None:
        made_up = [route.device for route in self.inputs.values() if not self.is_live(route.device)]
        for name, routes in self.outputs.items():
            if made_up and any(self.type_of(route.device) != PHANTOM for route in routes):
                cause = f"a device may not be driven by replayed or simulated data, as from {made_up[0]!r}"
                remedy = "Remove this output. To rehearse the wiring, use 'trocar phantom'"
                raise self.error(f"outputs.{name}", cause, remedy)


def _inner_tables(data: dict[str, Any]) -> Iterator[tuple[str, type[Schema], dict[str, Any]]]:
    """Checked one by one first, so that a mistyped key in one gets the valid keys."""
    for name, guide in data["guides"].items() if isinstance(data.get("guides"), dict) else ():
        yield f"guides.{name}", GuideEntry, guide
    for section in ("inputs", "outputs", "operator"):
        if not isinstance(table := data.get(section), dict):
            continue
        for name, given in table.items():
            for route in given if isinstance(given, list) else [given]:
                if isinstance(route, dict) and (section, name) != ("operator", "actions"):
                    yield f"{section}.{name}", Route, route
        if section == "operator":
            yield section, OperatorRoutes, table
