"""`trocar resection`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, check_outputs, show
from trocar.procedures import resection

app = new_app("Find a lesion, and remove it with a steered laser while the organ breathes.")


def _file(meaning: str, metavar: str = "FILE") -> Any:
    return typer.Option(metavar=metavar, help=meaning)


@app.callback()
def _commands() -> None:
    """Without this, a lone command would lose its name."""


@app.command(no_args_is_help=True)
def fit(
    scan: Annotated[Path, _file("From 'trocar scan fit', on a mesh of the organ.", "CAL")],
    breathing: Annotated[Path, _file("From 'trocar breathing fit', of the organ's marker.", "CAL")],
    tendon: Annotated[Path, _file("From 'trocar tendon fit', with the tool in its holder.", "CAL")],
    laser: Annotated[Path, _file("From 'trocar laser fit', of lines cut with this fibre.", "CAL")],
    base_to_tracker: Annotated[Path, _file("From the arm's base to the tool's tracker.")],
    beam_radius: Annotated[float, typer.Option(metavar="MM", help="At the waist, to 1/e².")],
    beam_focus: Annotated[float, typer.Option(metavar="MM", help="From the fibre's tip to the waist.")],
    output: OutputOption,
    beam_spread: Annotated[
        float, typer.Option(metavar="RAD", help="The half angle, far from the waist.")
    ] = 0.0,
    stereo: Annotated[list[Path] | None, _file("The cameras' calibration. Without it, OCT measures.")] = None,
    baseline_unit: Annotated[
        Literal["mm", "cm", "m"] | None, _file("Of that file, if it states none.", "UNIT")
    ] = None,
    camera_to_tracker: Annotated[Path | None, _file("From the left camera to the tool's tracker.")] = None,
    organ_to_tracker: Annotated[Path | None, _file("From the marker's tracker, if that is another.")] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join the four parts' calibrations and their registrations, and check that they suit each other."""
    registrations = [base_to_tracker, camera_to_tracker, organ_to_tracker]
    check_outputs([output, report], [scan, breathing, tendon, laser, *(stereo or ()), *registrations])
    fitted = resection.fit(
        scan=scan,
        breathing=breathing,
        tendon=tendon,
        laser=laser,
        base_to_tracker=base_to_tracker,
        beam_radius=beam_radius,
        beam_focus=beam_focus,
        beam_spread=beam_spread,
        stereo=stereo or (),
        baseline_unit=baseline_unit,
        camera_to_tracker=camera_to_tracker,
        organ_to_tracker=organ_to_tracker,
    )
    fitted.save(output)
    show(fitted.report, as_json, report)
