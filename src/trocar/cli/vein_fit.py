"""`trocar vein fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from trocar.cli.common import JsonOption, OutputOption, ReportOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.studies.report import Report


def fit(
    picture: Annotated[
        Path,
        typer.Argument(help="An image, video or DICOM file from the scanner, at the size that it streams."),
    ],
    output: OutputOption,
    spacing: Annotated[
        float | None, typer.Option(metavar="MM", help="The size of a pixel, if the file does not say.")
    ] = None,
    tips: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="The needle's echo: column_px, row_px, across_mm, depth_mm."),
    ] = None,
    face: Annotated[str, typer.Option(metavar="ACROSS,ALONG", help="The probe's face in mm.")] = "20,5",
    cameras: Annotated[
        str | None,
        typer.Option(metavar="W,H,FOCAL_PX,BASELINE_MM,FAR_MM", help="The rectified near-infrared pair."),
    ] = None,
    hand_eye: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CameraToProbe, from 'trocar calibrate hand-eye'.")
    ] = None,
    hidden: Annotated[
        str, typer.Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="The pixels that probe and needle cover.")
    ] = "0,0,0,0",
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate for 'trocar run'. Advice needs only the picture's scale; a robot needs tips and cameras."""
    check_outputs([output, report], [picture, tips, hand_eye])
    from trocar.cli.scan_options import numbers
    from trocar.core.validation import validated
    from trocar.formats.tool_calibration import read_transform
    from trocar.procedures.vein import Cameras, fit_files

    if (cameras is None) != (hand_eye is None):
        raise InputError("--cameras and --hand-eye go together", "Give both, or neither for advice alone")
    pair = None
    if cameras and hand_eye:
        columns, rows, *lens = numbers("--cameras", cameras, 5)
        given: dict[str, Any] = dict(zip(("focal_px", "baseline_mm", "far_mm"), lens, strict=True))
        given |= {"shape": (rows, columns), "hidden_px": numbers("--hidden", hidden, 4)}
        pair = validated(Cameras, given | {"to_probe": read_transform(hand_eye).tolist()}, place="cameras")
    across_mm, along_mm = numbers("--face", face, 2)
    calibration = fit_files(
        picture, spacing_mm=spacing, tips=tips, face_mm=(across_mm, along_mm), cameras=pair
    )
    calibration.save(output)
    figures = {**calibration.valid_range, "held_out_rms_error_mm": calibration.held_out["rms_error_mm"]}
    use = "a robot, or advice alone" if pair and tips else 'advice alone, with mode = "advice"'
    notes = [f"The error is {calibration.held_out['method']}.", f"Saved to {output}, for {use}."]
    notes += calibration.held_out.get("notes", [])
    show(Report("Cannulation head", "your data", figures, notes=notes), as_json, report)
