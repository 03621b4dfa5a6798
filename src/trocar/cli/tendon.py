"""`trocar tendon`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on
from trocar.formats.report import Report
from trocar.formats.tables import read_table, table_file, write_table
from trocar.procedures import tendon
from trocar.robot import Chain, load_chain
from trocar.studies.tendon.reports import fit_report, prediction_report

app = new_app("Learn and adapt the kinematics of a tendon-driven tool.")

LogArgument = Annotated[
    Path, typer.Argument(metavar="LOG", help="A table with a row for each moment, in order.")
]
CommandsOption = Annotated[
    str | None, typer.Option(metavar="COLS", help="The motors' columns, such as 'cmd_*'.")
]
TipOption = Annotated[str | None, typer.Option(metavar="COLS", help="The measured tip's x, y and z.")]
TipLinkOption = Annotated[str | None, typer.Option(metavar="LINK", help="Where the tool's chain ends.")]


@app.command(no_args_is_help=True)
def fit(
    log: LogArgument,
    output: OutputOption,
    commands: CommandsOption = None,
    tip: TipOption = None,
    tool: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_URDF",
            help="dvrk-psm, micro-iges-like, constant-curvature[:MM,MM,...] or a URDF file. None is assumed.",
        ),
    ] = None,
    tip_link: TipLinkOption = None,
    model: Annotated[Literal["hybrid", "paper"], typer.Option(help="paper is a network alone.")] = "hybrid",
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn where the tip goes from a log of commands and measured tips."""
    check_outputs([output, report], [log, tool])
    nominal, table = None if tool is None else tendon.load_tool(tool, tip_link), read_table(log)
    rows = tendon.log_to_fit(table, commands, tip, nominal if isinstance(nominal, Chain) else None)
    with blamed_on(log):
        fitted = tendon.fit(rows, nominal, model, Source.from_file(table_file(log), len(table)))
    fitted.calibration.save(output)
    show(fit_report(fitted, table), as_json, report)


@app.command(no_args_is_help=True)
def predict(
    calibration: Annotated[Path, typer.Argument(metavar="CAL", help="From 'trocar tendon fit'.")],
    log: LogArgument,
    output: OutputOption,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Learn from earlier rows' tips, where present.")
    ] = False,
    method: Annotated[Literal["recursive", "paper"], typer.Option(help="How --adapt learns.")] = "recursive",
    threshold: Annotated[
        float | None, typer.Option(metavar="MM", min=0, help="The error at which --method paper retrains.")
    ] = None,
    commands: CommandsOption = None,
    tip: TipOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give each row's tip and radius95_mm from its commands, by default the columns that were fitted."""
    check_outputs([output], [log, calibration])
    model, table = tendon.Model.from_calibration(Calibration.load(calibration, "tendon")), read_table(log)
    rows = tendon.log_to_predict(table, model.parameters, commands, tip)
    predicted = tendon.predict(model, rows, method if adapt else None, threshold)
    if all(predicted.reasons):
        cause = f"no row can be predicted; in the first, {predicted.reasons[0]}"
        raise InputError(cause, "Check the columns and their units", file=log, place=table.place(0))
    columns: dict[str, Any] = dict(zip(rows.tip_names, predicted.tips_mm.T, strict=True))
    columns |= {"radius95_mm": predicted.radius95_mm, "reason": predicted.reasons}
    columns |= {} if rows.time_s is None else {"time_s": rows.time_s}
    write_table(output, columns | ({"status": list(map(str, predicted.verdicts))} if adapt else {}))
    show(prediction_report(predicted, rows, table), as_json)


@app.command(no_args_is_help=True)
def excite(
    output: OutputOption,
    tool: Annotated[
        str | None, typer.Option(metavar="NAME_OR_URDF", help="dvrk-psm, micro-iges-like or a URDF file.")
    ] = None,
    tip_link: TipLinkOption = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW:HIGH", help="A motor's range; in mm or rad with a tool."),
    ] = None,
    share: Annotated[float, typer.Option(help="The middle part of each of the tool's other ranges.")] = 0.5,
    seconds: Annotated[float, typer.Option(metavar="S")] = 120.0,
    rate: Annotated[float, typer.Option(metavar="HZ")] = 100.0,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a smooth calibration trajectory within the motors' ranges and speeds."""
    check_outputs([output], [tool])
    chain = None if tool is None else load_chain(tool, tip_link)
    plan = tendon.excite(
        chain, dict(map(_range, ranges or ())), share=share, seconds=seconds, rate_hz=rate, seed=seed
    )
    columns = dict(zip((f"cmd_{name}" for name in plan.names), plan.motors.T, strict=True))
    write_table(output, {"time_s": plan.time_s, **columns})
    motors = [
        {"column": name, "start": values[0], "lowest": values.min(), "highest": values.max()}
        for name, values in columns.items()
    ]
    note = (
        "Bring the motors to the start first, and keep these ranges clear: only the motors' limits are known."
    )
    show(
        Report("Calibration trajectory", "your data", {"rows": len(plan.time_s)}, {"motors": motors}, [note]),
        as_json,
    )


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, limits = text.partition("=")
    try:
        low, high = map(float, limits.split(":"))
    except ValueError:
        raise InputError(f"{text!r} is not a range", "Write it like --range roll=-1.2:1.2") from None
    return name.strip(), (low, high)
