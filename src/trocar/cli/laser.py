"""`trocar laser`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app, printable
from trocar.cli.common import (
    BrowserOption,
    JsonOption,
    OutputOption,
    PortOption,
    ReportOption,
    SeedOption,
    check_outputs,
    print_json,
    show,
)
from trocar.core.errors import InputError, unknown_name
from trocar.core.validation import validated
from trocar.procedures import laser
from trocar.procedures.laser.builtin import BUILTIN
from trocar.procedures.laser.depth_model import DEFAULT_MODEL, MODELS
from trocar.procedures.laser.micrograph import check_in_mm, row_for
from trocar.studies.laser.fit_report import fit_report
from trocar.studies.report import Report

app = new_app("Estimate the depth of a laser incision.")

CalibrationArgument = Annotated[
    Path, typer.Argument(metavar="CAL", help=f"A calibration file, or one of: {', '.join(BUILTIN)}.")
]
CutsArgument = Annotated[Path, typer.Argument(metavar="CUTS", help="A table with depth_mm and exposure_s.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help=f"State one of: {', '.join(laser.Setting.model_fields)}."
    ),
]


@app.command(no_args_is_help=True)
def fit(
    cuts: CutsArgument,
    output: OutputOption,
    model: Annotated[str, typer.Option(help=f"One of: {', '.join(MODELS)}.")] = DEFAULT_MODEL,
    stated: SetOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a depth model to measured cuts, or to their means with sd_mm and n."""
    check_outputs([output, report], [cuts])
    fitted = laser.fit_file(cuts, model, _setting(stated))
    fitted.model.calibration().save(output)
    show(fit_report(*fitted), as_json, report)


@app.command(no_args_is_help=True)
def update(
    calibration: CalibrationArgument,
    cuts: CutsArgument,
    output: OutputOption,
    stated: SetOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add newly measured cuts, even a single one, to a calibration."""
    check_outputs([output, report], [cuts])  # The calibration may be updated in place.
    check_outputs([report], [calibration])
    fitted = laser.fit_file(cuts, setting=_setting(stated), onto=laser.load(calibration))
    fitted.model.calibration().save(output)
    show(fit_report(*fitted), as_json, report)


@app.command(no_args_is_help=True)
def predict(
    calibration: CalibrationArgument,
    settings: Annotated[
        Path, typer.Argument(metavar="SETTINGS", help="A table with exposure_s and settings.")
    ],
    output: OutputOption,
    as_json: JsonOption = False,
) -> None:
    """Add depth_mm, low95_mm and high95_mm to each row, or the reason why it has none."""
    check_outputs([output], [calibration, settings])
    model = laser.load(calibration)
    _, reasons, notes = laser.predict_file(model, settings, output)
    estimated = reasons.count("")
    figures = {"rows": len(reasons), "estimated": estimated, "withheld": len(reasons) - estimated}
    show(Report("Laser depths", "your data", figures, notes=notes + _laser_note(model)), as_json)


@app.command(no_args_is_help=True)
def plan(
    calibration: CalibrationArgument,
    depth: Annotated[float | None, typer.Option(metavar="MM", help="The depth that is wanted.")] = None,
    stated: SetOption = None,
    cuts: Annotated[int, typer.Option(min=0, max=100, help="How many calibration cuts to suggest.")] = 5,
    as_json: JsonOption = False,
) -> None:
    """Give the exposure for a depth, and the calibration cuts that would teach the model most."""
    model, setting = laser.load(calibration), _setting(stated)
    figures: dict[str, object] = {}
    if depth is not None:
        exposure_s, found = laser.plan_exposure(model, depth, setting)
        figures = {
            "exposure_s": exposure_s,
            "depth_mm": found.value,
            "low95_mm": found.low95,
            "high95_mm": found.high95,
        }
        figures |= {"reason": found.reason} if found.reason else {}
    tables = {"next_cuts": laser.next_cuts(model, cuts, setting)}
    show(Report("Laser plan", "your data", figures, tables, _laser_note(model)), as_json)


@app.command(no_args_is_help=True)
def builtin(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(BUILTIN)}.")],
    output: OutputOption,
    as_json: JsonOption = False,
) -> None:
    """Save a calibration made from the paper's figures, for a rig file to name."""
    if name not in BUILTIN:
        raise unknown_name("built-in calibration", name, BUILTIN)
    model = BUILTIN[name]()
    model.calibration().save(output)
    show(fit_report(model, _laser_note(model)), as_json)


@app.command(no_args_is_help=True)
def measure(
    micrograph: Annotated[Path, typer.Argument(help="A cross-section that shows a scale bar.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table of cuts to add to, or to start.")],
    exposure: Annotated[float, typer.Option(metavar="S", min=0, max=1e6, help="This cut's exposure.")],
    scale: Annotated[
        float | None, typer.Option(metavar="MM", help="The scale bar's length; otherwise the page asks.")
    ] = None,
    stated: SetOption = None,
    port: PortOption = 0,
    browser: BrowserOption = True,
    as_json: JsonOption = False,
) -> None:
    """Measure a cut by clicking its scale bar, surface and floor, and add it to a table of cuts."""
    from trocar.console import run_page
    from trocar.console.micrograph import PAGE, MicrographPage

    check_outputs([output], [micrograph])
    check_in_mm("the scale bar", scale or 0.0)
    cut = {"exposure_s": exposure, **_setting(stated).stated(), "depth_mm": 0.0, "image": micrograph.name}
    if output.exists():
        row_for(output, cut)  # A table that cannot take the row is refused before anyone clicks.
    page = MicrographPage(micrograph, output, cut, scale)
    run_page(PAGE, page.calls, until=lambda: page.saved is not None, port=port, open_browser=browser)
    if page.saved is None:
        print("Nothing was saved.", file=sys.stderr)
        raise typer.Exit(1)
    if as_json:
        print_json(
            {"depth_mm": page.saved.value, "low95_mm": page.saved.low95, "high95_mm": page.saved.high95}
        )
    else:
        depth_mm, low_mm, high_mm = page.saved[:3]
        print(printable(f"Added {depth_mm:.3f} mm ({low_mm:.3f} to {high_mm:.3f}) to {output}"))


@app.command()
def trial(
    cuts: Annotated[int, typer.Option(min=1, max=50, help="Cuts without the gauge, and again with it.")] = 3,
    seed: SeedOption = 0,
    port: PortOption = 0,
    browser: BrowserOption = True,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cut 0.85 mm deep on the phantom yourself, by eye and then with the gauge, and see your RMSE."""
    from trocar import console
    from trocar.runtime import start_rig
    from trocar.studies.laser.trial import Trial, trial_rig

    check_outputs([report])
    session = Trial(start_rig(trial_rig(seed)), cuts)
    console.show(session, port=port, open_browser=browser)
    show(session.report(), as_json, report)


def _setting(stated: list[str] | None) -> laser.Setting:
    pairs = [text.partition("=") for text in stated or []]
    for name, equals, _ in pairs:
        if not equals:
            raise InputError(f"{name!r} has no value", "Write it like power_w=3", place="--set")
    return validated(
        laser.Setting, {name.strip().lower(): value.strip() for name, _, value in pairs}, place="--set"
    )


def _laser_note(model: laser.DepthModel) -> list[str]:
    lasers = model.coverage.labels.get("laser")
    return [f"This calibration is valid only for the laser: {', '.join(lasers)}."] if lasers else []
