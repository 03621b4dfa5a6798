"""`trocar laser`."""

import sys
from dataclasses import replace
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
from trocar.core.estimate import Estimate
from trocar.core.validation import validated
from trocar.formats.report import Report
from trocar.formats.tables import read_table, write_table
from trocar.models import ablation
from trocar.models.ablation import BUILTIN, DepthModel, Setting
from trocar.models.ablation.cut_tables import reading_notes
from trocar.models.ablation.depth_model import DEFAULT_MODEL, MODELS, Band
from trocar.models.ablation.micrograph import check_in_mm, row_for

app = new_app("Estimate the depth of a laser incision.")

CalibrationArgument = Annotated[
    Path, typer.Argument(metavar="CAL", help=f"A calibration file, or one of: {', '.join(BUILTIN)}.")
]
CutsArgument = Annotated[Path, typer.Argument(metavar="CUTS", help="A table with depth_mm and exposure_s.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help=f"State one of: {', '.join(Setting.model_fields)}."),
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
    fitted = ablation.fit(cuts, model, **_setting(stated).stated())
    fitted.save(output)
    show(fitted.report(), as_json, report)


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
    fitted = ablation.update(ablation.load(calibration), cuts, **_setting(stated).stated())
    fitted.save(output)
    show(fitted.report(), as_json, report)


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
    model, table = ablation.load(calibration), read_table(settings)
    depths = model.predict(table)
    write_table(output, depths.to_dict())
    reasons, notes = depths["reason"].to_list(), reading_notes(table, model.coverage.sole_values())
    if (row := next((row for row, reason in enumerate(reasons) if reason), None)) is not None:
        notes.append(f"The first row without a depth is {table.place(row)}: {reasons[row]}.")
    estimated = reasons.count("")
    figures = {"rows": len(reasons), "estimated": estimated, "withheld": len(reasons) - estimated}
    show(Report("Laser depths", "your data", figures, notes=notes + _laser_note(model)), as_json)


@app.command(no_args_is_help=True)
def plan(
    calibration: CalibrationArgument,
    depth: Annotated[float | None, typer.Option(metavar="MM", help="The depth that is wanted.")] = None,
    stated: SetOption = None,
    cuts: Annotated[int, typer.Option(min=0, max=100, help="How many calibration cuts to suggest.")] = 5,
    wanted: Annotated[
        Path | None, typer.Option("--map", metavar="TABLE", help="An area's x_mm, y_mm and wanted depth_mm.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The table of the map's passes.")
    ] = None,
    radius: Annotated[float, typer.Option(metavar="MM", help="The beam's 1/e² radius, for a map.")] = 0.25,
    beyond: Annotated[float, typer.Option(metavar="MM", help="How far the 95% bound may pass a map.")] = 0.5,
    layer: Annotated[float, typer.Option(metavar="MM", help="The thickness of a map's layers.")] = 0.3,
    fastest: Annotated[float, typer.Option(metavar="MM/S", help="The beam's top speed over a map.")] = 100.0,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give the exposure for a depth or the passes for a map, and the cuts that would teach the model most."""
    if wanted and depth is not None:
        raise InputError("both --depth and --map are given", "Use --depth for a line, or --map for an area")
    if output and not wanted:
        raise InputError("only the plan of a map has passes to save", "Add --map, or leave out --output")
    check_outputs([output, report], [calibration, wanted])
    model, setting = ablation.load(calibration), _setting(stated)
    if wanted:
        options = {"beam_radius_mm": radius, "beyond_mm": beyond, "layer_mm": layer, "fastest_mm_s": fastest}
        planned = ablation.plan_area(model, wanted, setting, **options)
        if output:
            write_table(output, planned.columns())
        summary = planned.report()
        show(replace(summary, notes=[*summary.notes, *_laser_note(model)]), as_json, report)
        return
    figures: dict[str, object] = {}
    if depth is not None:
        exposure_s, found = ablation.plan_exposure(model, depth, setting)
        figures = {"exposure_s": exposure_s, **_depth_figures(found)}
        figures |= {"reason": found.reason} if found.reason else {}
    tables = {"next_cuts": ablation.next_cuts(model, cuts, setting)}
    show(Report("Laser plan", "your data", figures, tables, _laser_note(model)), as_json, report)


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
    model.save(output)
    show(replace(model.report(), notes=_laser_note(model)), as_json)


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
        print_json(_depth_figures(page.saved))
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


def _setting(stated: list[str] | None) -> Setting:
    pairs = [text.partition("=") for text in stated or []]
    for name, equals, _ in pairs:
        if not equals:
            raise InputError(f"{name!r} has no value", "Write it like power_w=3", place="--set")
    return validated(
        Setting, {name.strip().lower(): value.strip() for name, _, value in pairs}, place="--set"
    )


def _depth_figures(depth: Estimate) -> dict[str, object]:
    return dict(zip(Band._fields, depth[:3], strict=True))


def _laser_note(model: DepthModel) -> list[str]:
    lasers = model.coverage.labels.get("laser")
    return [f"This calibration is valid only for the laser: {', '.join(lasers)}."] if lasers else []
