"""What a resection shows, and what its operator can ask for. Places are in the tissue's frame."""

from typing import Annotated

from pydantic import Field

from trocar.core.interface import ActionSpec, Form, Interface, ReadingSpec
from trocar.procedures.breathing.interface import INTERFACE as ORGAN
from trocar.procedures.scan.interface import INTERFACE as SCAN
from trocar.procedures.tendon.interface import INTERFACE as TOOL

MOST_KEEP_OUTS = 50
DEEPEST_MM = 9.0
Margin = Annotated[float, Field(ge=0, le=5)]
_Coordinate = Annotated[float, Field(ge=-12, le=12)]
_Radius = Annotated[float, Field(ge=0.25, le=12)]
Disc = tuple[_Coordinate, _Coordinate, _Radius]
_Stroke = tuple[_Coordinate, _Coordinate, _Radius, Annotated[float, Field(ge=0, le=DEEPEST_MM / 2)]]

PASSED_ON = {
    "scan.force_n": SCAN.readings["force_n"],
    "scan.phase": SCAN.readings["phase"],
    "scan.progress": SCAN.readings["progress"],
    "organ.excursion_mm": ORGAN.readings["excursion_mm"],
    "tool.in_doubt": TOOL.readings["in_doubt"],
    "tool.diagnosis": TOOL.readings["diagnosis"],
}

INTERFACE = Interface(
    readings={
        "stage": ReadingSpec(Form.TEXT, "From 'bring probe' to 'done'"),
        "prompt": ReadingSpec(Form.TEXT, "What is happening, what to do, or why the beam is off"),
        "firing": ReadingSpec(Form.FLAG, "Whether the beam has permission, with the footswitch down"),
        "scans": ReadingSpec(Form.NUMBER, "How many volumes have been begun"),
        "has_cut": ReadingSpec(Form.FLAG, "Whether the cut has ended, so that a scan is the last"),
        "frame_s": ReadingSpec(Form.NUMBER, "The time of the newest ultrasound frame that was placed", "s"),
        "image_to_tissue": ReadingSpec(Form.ARRAY, "From that frame's pixels to the tissue", "mm"),
        "lesion_at_mm": ReadingSpec(Form.ARRAY, "Where the operator has pointed to the lesion", "mm"),
        "top_view": ReadingSpec(Form.ARRAY, "The volume just under the surface, from above, with y upwards"),
        "side_view": ReadingSpec(Form.ARRAY, "A section of the volume, by depth and x"),
        "section_mm": ReadingSpec(Form.NUMBER, "The y of that section", "mm"),
        "revision": ReadingSpec(Form.NUMBER, "Counts the changes to the volume that is to be accepted"),
        "margin_mm": ReadingSpec(Form.NUMBER, "The margin in force", "mm"),
        "lesion_mm": ReadingSpec(Form.ARRAY, "The outline's depth, by y and x", "mm"),
        "wanted_mm": ReadingSpec(Form.ARRAY, "The planned depth: the outline with its margin", "mm"),
        "limit_mm": ReadingSpec(Form.ARRAY, "The accepted depth, within which the upper bound stays", "mm"),
        "vessel_mm": ReadingSpec(Form.ARRAY, "The depth of the shallowest vessel; 0 where unscanned", "mm"),
        "keep_outs_mm": ReadingSpec(Form.ARRAY, "The x, y and radius of each keep-out", "mm"),
        "planned_mm3": ReadingSpec(Form.NUMBER, "The planned volume", "mm³"),
        "crater_mm": ReadingSpec(Form.ARRAY, "The gauge's depth, by y and x", "mm"),
        "high95_mm": ReadingSpec(Form.ARRAY, "Its upper bound", "mm"),
        "depth_mm": ReadingSpec(Form.ESTIMATE, "The depth where the plan is deepest", "mm"),
        "removed": ReadingSpec(Form.NUMBER, "The share of the planned volume that is gone, by the gauge"),
        "layer": ReadingSpec(Form.NUMBER, "How many layers have been begun"),
        "power_w": ReadingSpec(Form.NUMBER, "The power of this layer", "W"),
        "rate": ReadingSpec(Form.NUMBER, "The ablation rate, over the calibration's"),
        "uncovered": ReadingSpec(Form.TEXT, "What neither the calibration nor a measurement covers yet"),
        "path_mm": ReadingSpec(
            Form.ARRAY, "The x and y at which each of this layer's passes starts and ends", "mm"
        ),
        "tip_mm": ReadingSpec(Form.ARRAY, "The fibre's tracked tip", "mm"),
        "spot_mm": ReadingSpec(Form.ARRAY, "Where the beam points", "mm"),
        "off_path_mm": ReadingSpec(Form.NUMBER, "How far that is from where it should", "mm"),
        "remaining_mm": ReadingSpec(Form.ARRAY, "The outline's thickness under the last scan's crater", "mm"),
        "remaining": ReadingSpec(Form.NUMBER, "The share of the outline that the last scan finds in place"),
        **PASSED_ON,
    },
    actions={
        "lesion": ActionSpec("Outline the lesion at this x and y", tuple[_Coordinate, _Coordinate], "mm"),
        "correct": ActionSpec(
            "Within x, y and a radius, make the outline at least this deep; 0 rubs it out", _Stroke, "mm"
        ),
        "margin": ActionSpec("Set the margin", Margin, "mm"),
        "keep_out": ActionSpec(
            "Keep out of x, y and a radius; with no value, undo the last", Disc | None, "mm"
        ),
        "section": ActionSpec("Show the section at this y", _Coordinate, "mm"),
        "scan_again": ActionSpec("Sweep once more, and add the frames to the volume"),
        "accept": ActionSpec("Accept the volume, if its revision is this one or none is given", int | None),
        "finish": ActionSpec("Cut no more, and go on to the last scan"),
        "tool.accept": TOOL.actions["accept"],
    },
)
