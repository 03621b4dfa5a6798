"""What the tendon guide shows, and what an operator may ask of it."""

from typing import Annotated

from pydantic import Field

from trocar.core.interface import ActionSpec, Form, Interface, ReadingSpec

Scale = Annotated[float, Field(gt=0, le=2)]
_Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]

INTERFACE = Interface(
    readings={
        "tip_mm": ReadingSpec(Form.ESTIMATE, "Where the model has the tip, with its 95% radius", "mm"),
        "wanted_mm": ReadingSpec(Form.ARRAY, "Where the tip should be, while motion is enabled", "mm"),
        "error_mm": ReadingSpec(Form.NUMBER, "How far the tracked tip is from where it should be", "mm"),
        "tolerance_mm": ReadingSpec(Form.NUMBER, "The tracking error that must not last", "mm"),
        "change_mm": ReadingSpec(Form.NUMBER, "How far recent tips have been from the calibration", "mm"),
        "changed": ReadingSpec(Form.FLAG, "Whether the tool differs from its calibration"),
        "in_doubt": ReadingSpec(Form.FLAG, "Whether the tracker and the model disagree, for no known cause"),
        "diagnosis": ReadingSpec(Form.TEXT, "What has most likely changed in the tool"),
        "adapting": ReadingSpec(Form.FLAG, "Whether adaptation is switched on"),
        "teleoperating": ReadingSpec(Form.FLAG, "Whether a person steers, in place of a path or a goal"),
        "clutch": ReadingSpec(Form.FLAG, "Whether the master or the pointer is moving the tip"),
        "scale": ReadingSpec(Form.NUMBER, "The tip's motion for each millimetre of the master's"),
        "laps": ReadingSpec(Form.NUMBER, "How many times the path has been travelled"),
        "shape_mm": ReadingSpec(Form.ARRAY, "Points along the tool, from its base to its tip", "mm"),
    },
    actions={
        "adapt": ActionSpec("Switch adaptation on or off", bool),
        "teleoperate": ActionSpec("Steer by hand, or return to the path or the goal", bool),
        "scale": ActionSpec("Set the tip's motion for each millimetre of the master's", Scale),
        "pointer": ActionSpec(
            "Steer with a pointer at this x, y and z, or let go with null",
            tuple[_Coordinate, _Coordinate, _Coordinate] | None,
            "mm",
        ),
        "roll_back": ActionSpec("Undo what was learned from the last 10 to 20 tips"),
        "forget": ActionSpec("Return to the calibration"),
        "accept": ActionSpec("The tracker is in its place, so learn the disagreement as the tool's change"),
    },
)

COLLECTION = Interface(
    readings={
        "progress": ReadingSpec(Form.NUMBER, "The share of the planned moves that have been made"),
        "cut_short": ReadingSpec(Form.NUMBER, "How many moves turned back before the workspace's edge"),
        "tip_speed_mm_s": ReadingSpec(Form.NUMBER, "How fast the tracked tip moves", "mm/s"),
        "left_out_since_s": ReadingSpec(Form.NUMBER, "The log leaves out the tips from then until now", "s"),
    },
    actions={},
)
