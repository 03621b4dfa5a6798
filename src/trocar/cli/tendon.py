"""`trocar tendon`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, OutputOption, ReportOption, check_outputs, show
from trocar.cli.tendon_motion import MOTION_COMMANDS, TipLinkOption
from trocar.formats.tables import write_table
from trocar.models.tendon.fit_report import TOLERANCE_MM
from trocar.procedures import tendon

app = new_app("Learn and adapt the kinematics of a tendon-driven tool.")

LogArgument = Annotated[
    Path, typer.Argument(metavar="LOG", help="A table with a row for each moment, in order.")
]
CommandsOption = Annotated[
    str | None, typer.Option(metavar="COLS", help="The motors' columns, such as 'cmd_*'.")
]
TipOption = Annotated[
    str | None, typer.Option(metavar="COLS", help="The measured tip's x, y and z, or its whole pose.")
]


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
    tolerance: Annotated[
        float, typer.Option(metavar="MM", min=0, help="The 95% error that the job allows, for the verdict.")
    ] = TOLERANCE_MM,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn where the tip goes from a log of commands and measured tips."""
    check_outputs([output, report], [log, tool])
    fitted = tendon.fit(log, tool, model, commands=commands, tip=tip, tip_link=tip_link)
    fitted.save(output)
    show(fitted.report(tolerance), as_json, report)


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


for command in MOTION_COMMANDS:
    app.command(no_args_is_help=True)(command)
