"""`trocar tendon`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, SeedOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.formats.report import Report
from trocar.formats.tables import write_table
from trocar.procedures import tendon
from trocar.robot import load_chain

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
    fitted = tendon.fit(log, tool, model, commands=commands, tip=tip, tip_link=tip_link)
    fitted.save(output)
    show(fitted.report(), as_json, report)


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
    model = tendon.load(calibration).model
    rows = tendon.log_to_predict(log, model.parameters, commands, tip)
    predicted = tendon.predict(model, rows, method if adapt else None, threshold)
    write_table(output, dict[str, Any](predicted.table().to_dict()))
    show(predicted.report(), as_json)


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
