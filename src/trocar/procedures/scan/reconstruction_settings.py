"""The `VolumeReconstruction` element of a PLUS configuration."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic.alias_generators import to_pascal

from trocar.core.errors import InputError, unknown_name
from trocar.core.validation import Schema, validated
from trocar.formats.plus.config import PlusConfig

_Angle = Annotated[float, Field(ge=-180, le=180)]

_OLDER_NAMES = {"FanAngles": "FanAnglesDeg", "FanOrigin": "FanOriginPixel", "FanDepth": "FanRadiusStopPixel"}
_WITHOUT_EFFECT = (
    # These choose how PLUS computes, and not what.
    *("Optimization", "NumberOfThreads"),
    # These only matter to features that are refused when switched on.
    *(
        "FanAnglesAutoDetectBrightnessThreshold",
        "FanAnglesAutoDetectFilterRadiusPixel",
        "ImportanceMaskFilename",
    ),
)
_NOT_IMPLEMENTED = {
    "EnableFanAnglesAutoDetect": "TRUE",
    "RecomputeOutputSpacing": "TRUE",
    "CompoundingMode": "IMPORTANCE_MASK",
}
_CHOICES = ("Interpolation", "CompoundingMode", "Compounding", "Calculation", "FillHoles", "Type")


class _PlusSchema(Schema):
    model_config = ConfigDict(alias_generator=to_pascal, populate_by_name=True)


class HoleFilling(_PlusSchema):
    """One way to fill voxels that no pixel reached. Lengths are in voxels."""

    type: Literal["STICK", "GAUSSIAN", "GAUSSIAN_ACCUMULATION", "DISTANCE_WEIGHT_INVERSE", "NEAREST_NEIGHBOR"]
    stick_length_limit: Annotated[int, Field(ge=1, le=100)] = 9
    number_of_sticks_to_use: Annotated[int, Field(ge=1, le=13)] = 1
    size: Annotated[int, Field(ge=1, le=25)] = 3
    stdev: PositiveFloat = 1.0
    minimum_known_voxels_ratio: Annotated[float, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="after")
    def _has_a_centre(self) -> Self:
        if self.size % 2 == 0:
            raise ValueError("the Size of a hole-filling kernel must be odd")
        return self


class ReconstructionSettings(_PlusSchema):
    """Each field is PLUS's attribute of that name, with PLUS's meaning and default."""

    output_spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    output_origin: tuple[float, float, float] | None = None
    output_extent: tuple[int, int, int, int, int, int] | None = None
    image_coordinate_frame: str = "Image"
    reference_coordinate_frame: str = "Reference"
    interpolation: Literal["NEAREST_NEIGHBOR", "LINEAR"] = "NEAREST_NEIGHBOR"
    compounding_mode: Literal["MEAN", "MAXIMUM", "LATEST"] = "MEAN"
    clip_rectangle_origin: tuple[int, int] = (0, 0)
    clip_rectangle_size: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    fan_angles_deg: tuple[_Angle, _Angle] = (0, 0)
    fan_origin_pixel: tuple[float, float] = (0, 0)
    fan_radius_start_pixel: NonNegativeFloat = 0
    fan_radius_stop_pixel: NonNegativeFloat = 500
    pixel_rejection_threshold: float | None = None
    skip_interval: PositiveInt = 1
    hole_filling: tuple[HoleFilling, ...] = ()
    """Tried in order until one fills the voxel."""

    @model_validator(mode="after")
    def _has_a_whole_grid(self) -> Self:
        if self.fixes_grid and self.output_origin is None:
            raise ValueError("OutputExtent needs an OutputOrigin")
        return self

    @property
    def fixes_grid(self) -> bool:
        """PLUS writes an extent of zeros where none was set."""
        return any(self.output_extent or ())

    @classmethod
    def from_config(cls, config: PlusConfig) -> "ReconstructionSettings":
        """A setting that trocar does not implement is refused by name."""
        place = "VolumeReconstruction"
        elements = config.root.findall(place) or list(config.root.iter(place))
        if len(elements) != 1:
            cause = f"there are {len(elements) or 'no'} {place} elements"
            raise InputError(
                cause, f'Keep one, such as <{place} OutputSpacing="0.5 0.5 0.5"/>', file=config.path
            )
        (element,) = elements
        for child in element.iter():
            if child.tag not in (place, "HoleFilling", "HoleFillingElement"):
                raise unknown_name(
                    "element", child.tag, ["HoleFilling", "HoleFillingElement"], file=config.path
                )
        given = _values(element.attrib)
        for name, value in _NOT_IMPLEMENTED.items():
            if str(given.get(name)).upper() == value:
                cause = f'{name}="{value}" is not implemented'
                raise InputError(cause, "Remove it, or reconstruct with PLUS", file=config.path, place=place)
        for name in (*_WITHOUT_EFFECT, "EnableFanAnglesAutoDetect", "RecomputeOutputSpacing"):
            given.pop(name, None)
        compounding, calculation = given.pop("Compounding", None), given.pop("Calculation", None)
        older_mode = "MAXIMUM" if calculation == "MAXIMUM" else "LATEST" if compounding == "OFF" else "MEAN"
        given.setdefault("CompoundingMode", older_mode)
        fills = given.pop("FillHoles", "OFF")
        kernels = [_values(child.attrib) for child in element.iter("HoleFillingElement")]
        if fills not in ("ON", "OFF") or (fills == "ON" and not kernels):
            cause = "FillHoles must be OFF, or ON with a HoleFillingElement"
            raise InputError(cause, "Correct it", file=config.path, place=place)
        known = [to_pascal(name) for name in cls.model_fields]
        for name in given.keys() - known:
            raise unknown_name(
                "setting that trocar implements named", name, known, file=config.path, place=place
            )
        given["HoleFilling"] = kernels if fills == "ON" else []
        return validated(cls, given, file=config.path, place=place)


def _values(attributes: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in attributes.items():
        words = re.split(r"\s+", text.strip().upper() if name in _CHOICES else text.strip())
        if _OLDER_NAMES.get(name) not in attributes:
            values[_OLDER_NAMES.get(name, name)] = words if len(words) > 1 else words[0]
    return values
