"""`trocar breathing follow`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from trocar.cli.common import JsonOption, OutputOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.formats.report import Report
from trocar.formats.tables import write_table


def follow(
    pictures: Annotated[
        Path,
        typer.Argument(
            metavar="PICTURES", help="A video, DICOM cine or PLUS sequence, or a folder, as in frames@6Hz."
        ),
    ],
    at: Annotated[str, typer.Option(metavar="COLUMN,ROW", help="The target in the first frame, in pixels.")],
    output: OutputOption,
    spacing: Annotated[float | None, typer.Option(metavar="MM", help="The size of a pixel.")] = None,
    window: Annotated[
        float | None,
        typer.Option(
            metavar="PX", help="The width of tissue to match; a quarter of the picture's if left out."
        ),
    ] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option(metavar="PLUS.xml", help="The probe's calibration, to place the target in space."),
    ] = None,
    reference_frame: Annotated[
        str | None, typer.Option(metavar="FRAME", help="The frame to place it in; Tracker if left out.")
    ] = None,
    lag: Annotated[float, typer.Option(metavar="S", help="A frame takes the pose this much later.")] = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Follow a point of the first frame through ultrasound or cine MRI, from earlier frames only."""
    from trocar.formats.typed import numbers
    from trocar.ultrasound.following_files import follow_file

    check_outputs([output], [pictures, *(config or ())])
    if not config and (reference_frame or lag):
        raise InputError("--reference-frame and --lag need the probe's calibration", "Give it with --config")
    track = follow_file(
        *(pictures, numbers("--at", at, 2)),
        spacing_mm=spacing,
        window_px=window,
        config=config,
        reference_frame=reference_frame or "Tracker",
        lag_s=lag,
    )
    write_table(output, track.columns())
    figures = {
        "frames": len(track.time_s),
        "followed": int(np.isfinite(track.radius95_px).sum()),
        "median_radius95_px": np.nanmedian(track.radius95_px),
        "spacing_mm": track.spacing_mm,
    }
    withheld = [{"reason": reason, "frames": count} for reason, count in track.withheld.items()]
    notes = [*track.notes, *([] if track.spacing_mm else ["For millimetres, give --spacing."])]
    if config:
        notes.append("The radius lies in the picture's plane, and leaves out the calibration's error.")
    show(Report("Followed target", "your data", figures, {"withheld": withheld}, notes), as_json)
