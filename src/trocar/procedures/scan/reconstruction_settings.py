"""The `VolumeReconstruction` element of a PLUS configuration."""

from typing import Annotated, Any, Literal, Self, get_args
from xml.etree.ElementTree import Element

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
    # This chooses how PLUS computes, and not what.
    "NumberOfThreads",
    # These only matter to features that are refused when switched on.
    *(
        "FanAnglesAutoDetectBrightnessThreshold",
        "FanAnglesAutoDetectFilterRadiusPixel",
        "ImportanceMaskFilename",
    ),
)
_Interpolation = Literal["NEAREST_NEIGHBOR", "LINEAR"]
_Compounding = Literal["MEAN", "MAXIMUM", "LATEST"]
_Filling = Literal[
    "STICK", "GAUSSIAN", "GAUSSIAN_ACCUMULATION", "DISTANCE_WEIGHT_INVERSE", "NEAREST_NEIGHBOR"
]
_IMPLEMENTED = {
    "Interpolation": get_args(_Interpolation),
    "CompoundingMode": get_args(_Compounding),
    "Type": get_args(_Filling),
    "FillHoles": ("ON", "OFF"),
    "Compounding": ("ON", "OFF"),
    "Calculation": ("WEIGHTED_AVERAGE", "MAXIMUM"),
    "EnableFanAnglesAutoDetect": ("FALSE",),
    "RecomputeOutputSpacing": ("FALSE",),
}
_PLACE = "VolumeReconstruction"


class _PlusSchema(Schema):
    model_config = ConfigDict(alias_generator=to_pascal, populate_by_name=True)


class HoleFilling(_PlusSchema):
    """One way to fill voxels that no pixel reached. Lengths are in voxels."""

    type: _Filling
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
    interpolation: _Interpolation = "NEAREST_NEIGHBOR"
    compounding_mode: _Compounding = "MEAN"
    clip_rectangle_origin: tuple[int, int] = (0, 0)
    clip_rectangle_size: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    fan_angles_deg: tuple[_Angle, _Angle] = (0, 0)
    fan_origin_pixel: tuple[float, float] = (0, 0)
    fan_radius_start_pixel: NonNegativeFloat = 0
    fan_radius_stop_pixel: NonNegativeFloat = 500
    optimization: str = "NONE"
    """With FULL or PARTIAL, PLUS moves each edge of the fan a pixel towards its axis."""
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
        config = config.holding(_PLACE)
        elements = config.root.findall(_PLACE) or list(config.root.iter(_PLACE))
        if len(elements) != 1:
            remedy = f'Give one, such as <{_PLACE} OutputSpacing="0.5 0.5 0.5"/>'
            raise InputError(f"there are {len(elements) or 'no'} {_PLACE} elements", remedy, file=config.path)
        (element,) = elements
        children = ("HoleFilling", "HoleFillingElement")
        for tag in sorted({child.tag for child in element.iter()} - {_PLACE, *children}):
            raise unknown_name("element", tag, children, file=config.path, place=_PLACE)
        given = _values(config, element)
        for name in (*_WITHOUT_EFFECT, "EnableFanAnglesAutoDetect", "RecomputeOutputSpacing"):
            given.pop(name, None)
        compounding, calculation = given.pop("Compounding", None), given.pop("Calculation", None)
        older_mode = "MAXIMUM" if calculation == "MAXIMUM" else "LATEST" if compounding == "OFF" else "MEAN"
        given.setdefault("CompoundingMode", older_mode)
        if given.pop("FillHoles", "OFF") == "ON":
            given["HoleFilling"] = [_values(config, child) for child in element.iter("HoleFillingElement")]
            if not given["HoleFilling"]:
                raise InputError("FillHoles is ON with no HoleFillingElement", "Add one", file=config.path)
        known = [to_pascal(name) for name in cls.model_fields]
        for name in sorted(given.keys() - known):
            raise unknown_name("implemented setting", name, known, file=config.path, place=_PLACE)
        return validated(cls, given, file=config.path, place=_PLACE)


def _values(config: PlusConfig, element: Element) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in element.attrib.items():
        if name in _IMPLEMENTED:
            values[name] = text.strip().upper()
            if values[name] not in _IMPLEMENTED[name]:
                remedy = f"Use {' or '.join(_IMPLEMENTED[name])}"
                raise InputError(
                    f'{name}="{text}" is not implemented', remedy, file=config.path, place=_PLACE
                )
        elif _OLDER_NAMES.get(name) not in element.attrib:
            values[_OLDER_NAMES.get(name, name)] = text.split() if len(text.split()) > 1 else text.strip()
    return values
