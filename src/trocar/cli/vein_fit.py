"""`trocar vein fit`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trocar.cli.common import JsonOption, OutputOption, ReportOption, check_outputs, show
from trocar.formats.report import Verdict, source_of

if TYPE_CHECKING:
    from trocar.ultrasound.vascular.head import Head

_RADIUS95 = 1.73
"""Of a normal error in a plane, over its RMS."""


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
    from trocar.ultrasound.vascular.head import Head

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
    verdict = _verdict(calibration.parameters_as(Head), source_of(picture, tips, hand_eye))
    show(replace(found, notes=[*found.notes, f"Saved to {output}."], verdict=verdict), as_json, report)


def _verdict(head: "Head", source: str) -> Verdict:
    from trocar.ultrasound.vascular.head_fitting import LEAST_TIPS, MOST_ERROR_MM

    tolerance = f"{MOST_ERROR_MM} mm for a robot, the radius of a 1 mm vein; a scale alone for advice"
    if head.error_mm is None:
        finding = "The scale is taken as given and no error was measured, which serves advice but no robot"
        remedy = f"Give --tips, with {LEAST_TIPS} or more places of the needle's echo"
        return Verdict(head.cameras is None, finding, remedy, tolerance, source)
    radius_mm = _RADIUS95 * head.error_mm
    finding = f"On tips left out of the fit, the 95% error is {radius_mm:.2f} mm"
    remedy = "Mark the worst tips again, and add more, at several depths and places across"
    return Verdict(radius_mm <= MOST_ERROR_MM, finding, remedy, tolerance, source)
