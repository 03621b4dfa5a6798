"""What a scan shows, and what its operator can ask for."""

from typing import Annotated, Literal

from pydantic import Field

from trocar.core.interface import ActionSpec, Form, Interface, Product, ReadingSpec

Mode = Literal["sweep", "hover", "touch", "press", "hands-on"]
PREVIEW_DEPTH_MM = 40.0
_Outline = Annotated[list[tuple[float, float]], Field(min_length=3, max_length=500)]

INTERFACE = Interface(
    readings={
        "phase": ReadingSpec(Form.TEXT, "idle, hover, approach, load, zero, lift, or the mode at work"),
        "mode": ReadingSpec(Form.TEXT, "What the probe does once enabled"),
        "progress": ReadingSpec(Form.NUMBER, "The share of the sweep that is done"),
        "force_n": ReadingSpec(Form.ESTIMATE, "The force along the probe's axis", "N"),
        "stiffness_n_mm": ReadingSpec(Form.ESTIMATE, "The stiffness of the tissue under the probe", "N/mm"),
        "uvd_mm": ReadingSpec(Form.ARRAY, "The tip's place on the surface, and its height over it", "mm"),
        "set_uvd_mm": ReadingSpec(Form.ARRAY, "Where the tip is told to be", "mm"),
        "risen_mm": ReadingSpec(Form.NUMBER, "How far breathing has raised the tissue", "mm"),
        "tissue": ReadingSpec(Form.TEXT, "Just found: still, doubtful, shifted or misplaced. Or replanned"),
        "coverage": ReadingSpec(Form.NUMBER, "The share of the area asked for that has been imaged"),
        "unplanned": ReadingSpec(Form.ARRAY, "Shares left out: near keep-outs, off the path, not fitted"),
        "drawn_keep_outs": ReadingSpec(Form.NUMBER, "How many keep-outs the operator has drawn"),
        "coverage_map": ReadingSpec(Form.ARRAY, "By u and v: 0 outside, 1 kept out of, 2 wanted, 3 imaged"),
        "path_uv_mm": ReadingSpec(Form.ARRAY, "The planned path", "mm"),
        "surface_mm": ReadingSpec(Form.ARRAY, "The surface by u and v, in the arm's base frame", "mm"),
        "arm_mm": ReadingSpec(Form.ARRAY, "The arm's base, joints and flange, and the probe's tip", "mm"),
        "image_to_mesh": ReadingSpec(Form.ARRAY, "From the newest image's pixels to the mesh's frame", "mm"),
        "level": ReadingSpec(Form.ARRAY, "A level section of the volume so far"),
        "upright": ReadingSpec(Form.ARRAY, "An upright section of the volume so far"),
        "section_mm": ReadingSpec(Form.NUMBER, "The depth of the level section", "mm"),
        "map_side_mm": ReadingSpec(Form.NUMBER, "The side of the square that the maps span", "mm"),
        "probe_width_mm": ReadingSpec(Form.NUMBER, "The probe's face, along its array", "mm"),
        "probe_thickness_mm": ReadingSpec(Form.NUMBER, "The probe's face, across its array", "mm"),
        "heading_rad": ReadingSpec(Form.NUMBER, "The way that the image faces, from u towards v", "rad"),
        "set_force_n": ReadingSpec(Form.NUMBER, "The force that is to be held", "N"),
        "max_force_n": ReadingSpec(Form.NUMBER, "The most that the operator may set it to", "N"),
        "warning_force_n": ReadingSpec(Form.NUMBER, "The force that raises a warning", "N"),
        "stop_force_n": ReadingSpec(Form.NUMBER, "The force that stops the scan", "N"),
    },
    actions={
        "mode": ActionSpec("Choose what the probe does", Mode),
        "section": ActionSpec(
            "Show the level section at this depth", Annotated[float, Field(ge=0, le=PREVIEW_DEPTH_MM)], "mm"
        ),
        "force": ActionSpec("While the arm holds: set the force, and start afresh", float, "N"),
        "keep_out": ActionSpec(
            "While the arm holds: keep out of this polygon of u and v, and start afresh. Null removes them",
            _Outline | None,
            "mm",
        ),
    },
    products={
        "volume.mha": Product(
            "trocar.procedures.scan.withdrawal:save_volume", ("image_to_mesh", "tissue", "withdrawn_from_s")
        )
    },
)
