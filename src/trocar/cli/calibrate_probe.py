"""`trocar calibrate probe`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.common import JsonOption, ReportOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.formats.report import evidence_of

_OVERLAYS = 12


def probe(
    sweep: Annotated[Path, typer.Argument(help="A tracked sweep over an N-wire phantom.")],
    config: Annotated[
        list[Path],
        typer.Option(
            metavar="PLUS.xml", help="The wires and PhantomToReference. A later file adds to the earlier."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save it as .json, or as .xml in a copy of the configuration."),
    ] = None,
    validate: Annotated[
        Path | None, typer.Option(metavar="SWEEP", help="A second sweep, to measure the error on.")
    ] = None,
    lag: Annotated[
        float | None, typer.Option(metavar="S", help="The lag from 'trocar sync', in place of solving it.")
    ] = None,
    refine_phantom: Annotated[
        bool, typer.Option("--refine-phantom", help="Let the phantom turn a little from its registration.")
    ] = False,
    overlays: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save frames with the wires drawn on them.")
    ] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find where an ultrasound picture is on its tracked probe."""
    # The other calibrations need neither OpenCV nor SciPy's filters.
    from trocar.formats.images import write_image
    from trocar.studies.probe_report import probe_report
    from trocar.ultrasound import probe_files
    from trocar.ultrasound.probe_calibration import calibrate_probe

    if output is not None and output.suffix.lower() not in (".json", ".xml"):
        raise InputError("a probe calibration is saved as .json or .xml", "Name one of those", file=output)
    check_outputs([output, report, overlays and overlays / "sweep.png"], [sweep, validate, *config])
    found = calibrate_probe(sweep, config, validate=validate, lag_s=lag, refine_phantom=refine_phantom)
    if output is not None:
        probe_files.save(output, found)
    for name, scored in (("sweep", found.fitted), ("validation", found.validated)):
        if overlays and scored:
            for frame, picture in probe_files.overlays(found, scored, _OVERLAYS):
                write_image(overlays / f"{name}-{frame:04}.png", picture)
    show(probe_report(found, evidence_of(sweep), as_json), as_json, report)
