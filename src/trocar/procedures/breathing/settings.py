"""A rig's settings. Files are read as they are checked, so that a recording holds their numbers."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.frames import is_rigid
from trocar.core.validation import Schema
from trocar.formats.marked_points import PointMm
from trocar.formats.plus.config import PlusConfig
from trocar.procedures.breathing.interface import EntryPoint

_Row = tuple[float, float, float, float]
_LEAST_LEVER_MM, _LEAST_COSINE = 20.0, 0.25
_UNSTATED_MM = 1.0
_MEAN_TO_95 = 1.8  # Of a distance whose axes are normal.


class _ToolCalibration(Schema):
    matrix: tuple[_Row, _Row, _Row, _Row]
    error95_mm: Annotated[float, Field(ge=0)] = _UNSTATED_MM

    @staticmethod
    def _file(name: str, info: ValidationInfo) -> Path:
        if not (rig := (info.context or {}).get("file")):
            raise ValueError("a file may be named only in a rig file")
        return Path(rig).parent / name


class ProbeCalibration(_ToolCalibration):
    """`matrix` is ImageToProbe. The picture at time t matches the pose at t + `lag_s`."""

    lag_s: Annotated[float, Field(ge=-1, le=1)] = 0.0
    size_px: tuple[int, int] | None = None
    """The columns and rows of the pictures that it holds for."""

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        stored, fields = _read(cls._file(value, info), "probe", "Image")
        return fields | {"size_px": stored.get("image_size_px"), "lag_s": stored.get("lag_s", 0.0)}

    @model_validator(mode="after")
    def _is_a_plane(self) -> Self:
        across, down = np.array(self.matrix)[:3, :2].T
        if np.linalg.norm(np.cross(across, down)) <= 0.5 * np.linalg.norm(across) * np.linalg.norm(down):
            raise ValueError("the picture's columns and rows are far from square to each other")
        return self


class NeedleCalibration(_ToolCalibration):
    """`matrix` is NeedleTipToNeedle."""

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        return _read(cls._file(value, info), "pivot", "Tip")[1]

    @model_validator(mode="after")
    def _is_rigid(self) -> Self:
        if not is_rigid(np.array(self.matrix)):
            raise ValueError("this is not a rigid matrix")
        return self


def _read(path: Path, model: str, source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """All that a file of `trocar calibrate` notes, and its matrix and error."""
    remedy = f"Make it with 'trocar calibrate {model}'"
    if path.suffix.lower() != ".xml":
        stored = Calibration.load(path, "calibrate")
        if stored.model != model:
            raise InputError(f"this is a {stored.model} calibration", remedy, file=path)
        error95_mm = stored.held_out.get("held_out_95_mm") or _MEAN_TO_95 * stored.held_out.get(
            "held_out_mm", 0
        )
        stated = {"error95_mm": error95_mm} if error95_mm else {}
        return stored.valid_range | stored.parameters, {"matrix": stored.parameters.get("matrix"), **stated}
    config = PlusConfig.load(path)
    found = [
        each
        for each in config.root.iterfind(".//CoordinateDefinitions/Transform")
        if (each.get("From") == source and "Probe" in each.get("To", ""))
        or each.get("From") == each.get("To", "") + source
    ]
    if len(found) != 1:
        raise InputError(f"it holds {len(found)} {model} calibrations, and one is needed", remedy, file=path)
    noted = found[0].attrib
    fields: dict[str, Any] = {"matrix": config.transforms[f"{noted['From']}To{noted['To']}"].tolist()}
    # The XML has only a mean without the worst errors, so it may raise the default and never lower it.
    fields["error95_mm"] = max(_UNSTATED_MM, _MEAN_TO_95 * float(noted.get("Error") or 0))
    return {"lag_s": noted.get("TrackerLagSec", 0.0)}, fields


class Settings(Schema):
    entry_mm: EntryPoint = None
    """Where the needle meets the skin, in the target's frame."""
    tolerance_mm: Annotated[float, Field(gt=0)] = 5.0
    """The gate opens only while the whole 95% sphere lies within this distance of the aim."""
    gate_at: Literal["exhale", "inhale"] = "exhale"
    max_fix_age_s: Annotated[float, Field(gt=0)] = 30.0
    """The gate closes this long after the last fix, since only a fix shows that the patient has moved."""
    tick_s: Annotated[float, Field(ge=0.001, le=0.1)] = 0.01
    probe_calibration: ProbeCalibration | None = None
    """With it, the guide follows the target in `ultrasound`, and takes fixes through `probe`."""
    outlined_mm: PointMm | None = None
    """The target at the gated end of a breath, from which following starts without a click."""
    off_plane_mm: Annotated[float, Field(gt=0)] = 3.0
    """How far from the picture's plane a target may be, and still be followed."""
    needle_calibration: NeedleCalibration | None = None
    """With it, the guide takes the pose `needle`."""
    needle_axis: tuple[float, float, float] | None = None
    """Along the shaft towards the tip, in the frame of the needle's marker."""
    needle_axis_error_deg: Annotated[float, Field(ge=0, le=20)] = 1.0
    """How far, at 95%, the needle's path may turn from that axis."""

    @model_validator(mode="after")
    def _tools_are_whole(self) -> Self:
        if self.outlined_mm and not self.probe_calibration:
            raise ValueError("outlined_mm needs probe_calibration")
        if not self.needle_calibration:
            return self
        if not self.needle_axis or not math.hypot(*self.needle_axis):
            raise ValueError("a pivot finds the tip but not the shaft, so needle_axis is needed as well")
        tip_mm = np.array(self.needle_calibration.matrix)[:3, 3]
        lever_mm, along_mm = np.linalg.norm(tip_mm), tip_mm @ self.needle_axis / math.hypot(*self.needle_axis)
        if lever_mm > _LEAST_LEVER_MM and along_mm < _LEAST_COSINE * lever_mm:
            raise ValueError("needle_axis does not point from the marker towards the tip")
        return self
