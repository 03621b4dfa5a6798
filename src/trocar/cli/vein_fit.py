"""`trocar vein fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.common import JsonOption, OutputOption, ReportOption, check_outputs, show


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
    from trocar.formats.typed import numbers
    from trocar.procedures import vein

    calibration = vein.fit(
        picture,
        spacing=spacing,
        tips=tips,
        face=numbers("--face", face, 2),
        cameras=None if cameras is None else numbers("--cameras", cameras, 5),
        hand_eye=hand_eye,
        hidden=numbers("--hidden", hidden, 4),
    )
    calibration.save(output)
    found = calibration.report()
    show(replace(found, notes=[*found.notes, f"Saved to {output}."]), as_json, report)
