"""What the depth gauge shows, and what its operator can do."""

from typing import Annotated, Literal

from pydantic import Field

from trocar.core.interface import ActionSpec, Form, Interface, ReadingSpec
from trocar.models.ablation import DEEPEST_MM

_Depth = Annotated[float, Field(ge=0, le=DEEPEST_MM)]
_Name = Literal["power_w", "scan_time_ms", "mode", "pulse_s", "duty", "tissue", "laser"]
_Changes = Annotated[dict[_Name, float | str], Field(min_length=1)]
_Path = Annotated[list[tuple[float, float]], Field(min_length=1)]
_Box = Annotated[list[tuple[float, float]], Field(min_length=2, max_length=2)]
_Press = Literal[True] | None
"""A button's release, which is False, must not clear a site's dose."""

INTERFACE = Interface(
    readings={
        "depth_mm": ReadingSpec(Form.ESTIMATE, "The depth of the deepest place on the path", "mm"),
        "profile_mm": ReadingSpec(Form.ARRAY, "The depth from the path's start to its end", "mm"),
        "path_mm": ReadingSpec(Form.ARRAY, "The path's points: x and y from the middle of the video", "mm"),
        "earlier_mm": ReadingSpec(Form.ARRAY, "Points on the floor of earlier paths: x, y and depth", "mm"),
        "map_mm": ReadingSpec(Form.ARRAY, "Depths over an area, with a row for each y", "mm"),
        "map_box_mm": ReadingSpec(Form.ARRAY, "Two opposite corners of that map, on the video", "mm"),
        "uncovered": ReadingSpec(Form.TEXT, "What neither the calibration nor a measurement covers"),
        "reach_mm": ReadingSpec(Form.NUMBER, "Where the beam will be stopped, if short of the target", "mm"),
        "firing": ReadingSpec(Form.FLAG, "The footswitch is down, and the laser can fire"),
        "at_target": ReadingSpec(Form.FLAG, "The cut has reached its target"),
        "past_target": ReadingSpec(Form.FLAG, "The cut is over 10% past its target"),
        "near_threshold": ReadingSpec(Form.FLAG, "The cut is at or near the safety threshold"),
        "uncertain": ReadingSpec(Form.FLAG, "The footswitch was silent while the laser could fire here"),
        "target_mm": ReadingSpec(Form.NUMBER, "The depth that is wanted", "mm"),
        "threshold_mm": ReadingSpec(Form.NUMBER, "The safety threshold", "mm"),
        "auto_stop": ReadingSpec(Form.FLAG, "The beam is stopped at the target"),
        "beam_on_s": ReadingSpec(Form.NUMBER, "How long the beam has been on at this site", "s"),
        "energy_j": ReadingSpec(Form.NUMBER, "The energy delivered to this site", "J"),
        "energy_density_j_mm2": ReadingSpec(Form.NUMBER, "That energy over the area swept", "J/mm²"),
        "irradiance_w_mm2": ReadingSpec(Form.NUMBER, "The power over the beam's area", "W/mm²"),
        "site": ReadingSpec(Form.NUMBER, "This site's number, from 1"),
        "specimen": ReadingSpec(Form.NUMBER, "This specimen's number, from 1"),
        "measured_mm": ReadingSpec(Form.NUMBER, "The last measured depth that counted on this path", "mm"),
        "measured_cuts": ReadingSpec(Form.NUMBER, "How many cuts in this specimen and tissue were measured"),
        "specimen_rate": ReadingSpec(Form.NUMBER, "The specimen's ablation rate over the calibration's"),
        "field_height_mm": ReadingSpec(Form.NUMBER, "The height of the video's view", "mm"),
        "power_w": ReadingSpec(Form.NUMBER, "The laser's power, as it reports it or else as set", "W"),
        "scan_time_ms": ReadingSpec(Form.NUMBER, "One pass along the path, there and back", "ms"),
        "length_mm": ReadingSpec(Form.NUMBER, "The path's length", "mm"),
        "mode": ReadingSpec(Form.TEXT, "Continuous wave (cw) or repeated pulses (rp)"),
        "pulse_s": ReadingSpec(Form.NUMBER, "The length of a pulse. 0 is a continuous wave", "s"),
        "duty": ReadingSpec(Form.NUMBER, "The share of a pulse period that the beam is on"),
        "tissue": ReadingSpec(Form.TEXT, "The tissue, as the calibration names it"),
        "laser": ReadingSpec(Form.TEXT, "The laser, as the calibration names it"),
    },
    actions={
        "target": ActionSpec("Set the depth that is wanted, below the threshold", _Depth, "mm"),
        "threshold": ActionSpec("Set the safety threshold", _Depth, "mm", "limit"),
        "auto_stop": ActionSpec("Choose whether the beam is stopped at the target", bool),
        "setting": ActionSpec('Change settings of the laser by name, as in {"power_w": 3}', _Changes),
        "path": ActionSpec("Cut along these points of x and y. The footswitch must be up", _Path, "mm"),
        "area": ActionSpec("Cut a raster between two corners. The footswitch must be up", _Box, "mm"),
        "measured": ActionSpec(
            "Correct the estimate with a depth that was just measured", _Depth, "mm", "measured depth"
        ),
        "new_site": ActionSpec("Move to uncut tissue. The footswitch must be up", _Press),
        "new_specimen": ActionSpec("Move to another specimen, and forget what was measured", _Press),
    },
)
