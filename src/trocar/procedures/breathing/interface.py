"""What the breathing guide shows, and what an operator may ask of it."""

from typing import Annotated

from pydantic import Field

from trocar.core.interface import ActionSpec, Form, Interface, ReadingSpec

_Coordinate = Annotated[float, Field(strict=True, ge=-1e5, le=1e5)]
EntryPoint = tuple[_Coordinate, _Coordinate, _Coordinate] | None
_Click = tuple[_Coordinate, _Coordinate] | tuple[_Coordinate, _Coordinate, float] | None

INTERFACE = Interface(
    readings={
        "target_mm": ReadingSpec(Form.ESTIMATE, "Where the target is, in the tracker's frame", "mm"),
        "excursion_mm": ReadingSpec(Form.ESTIMATE, "The target along its main direction of motion", "mm"),
        "phase": ReadingSpec(Form.NUMBER, "0 at the end of inhalation, 0.5 at the end of exhalation"),
        "breathing": ReadingSpec(Form.TEXT, "Inhaling, exhaling or unknown"),
        "breaths_per_min": ReadingSpec(Form.NUMBER, "The rate of breathing", "1/min"),
        "azimuth_rad": ReadingSpec(Form.ESTIMATE, "The needle's direction, from +x towards +y", "rad"),
        "elevation_rad": ReadingSpec(Form.ESTIMATE, "The needle's tilt from the xy plane towards -z", "rad"),
        "depth_mm": ReadingSpec(Form.ESTIMATE, "From the entry point to the target", "mm"),
        "gate": ReadingSpec(Form.FLAG, "Whether to insert the needle now"),
        "gate_reason": ReadingSpec(Form.TEXT, "Why the gate is open or closed"),
        "entry_mm": ReadingSpec(Form.ARRAY, "The entry point in force", "mm"),
        "aim_mm": ReadingSpec(Form.ARRAY, "Where the target was at the gated end of the last breath", "mm"),
        "tolerance_mm": ReadingSpec(Form.NUMBER, "How far from the aim the target may be", "mm"),
        "seen_px": ReadingSpec(Form.ESTIMATE, "The target's column and row in the picture", "px"),
        "picture_s": ReadingSpec(Form.NUMBER, "The time of the newest picture", "s"),
        "click": ReadingSpec(Form.ARRAY, "The click in force: its time, column, row and picture's time"),
        "tip_mm": ReadingSpec(Form.ARRAY, "The needle's tip, in the tracker's frame", "mm"),
        "distance_mm": ReadingSpec(Form.ESTIMATE, "From the needle's tip to the target", "mm"),
        "advance_mm": ReadingSpec(Form.ESTIMATE, "Along the needle to the target; negative past it", "mm"),
        "miss_mm": ReadingSpec(Form.ESTIMATE, "How far from the target the needle's line passes", "mm"),
        "across_mm": ReadingSpec(Form.ESTIMATE, "The target, right and up, seen down the needle", "mm"),
        "aim_across_mm": ReadingSpec(Form.ARRAY, "The aim, right and up, seen down the needle", "mm"),
        "final_error_mm": ReadingSpec(Form.ESTIMATE, "From tip to target when last marked as placed", "mm"),
    },
    actions={
        "entry": ActionSpec("Set x, y, z of the entry point; with no value, remove it", EntryPoint, "mm"),
        "follow": ActionSpec(
            "Follow this column and row, of the picture at a time if one is given; with no value, stop",
            _Click,
            "px",
        ),
        "placed": ActionSpec("The needle is in place: record the final error"),
    },
)
