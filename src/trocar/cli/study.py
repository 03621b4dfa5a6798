"""`trocar study`."""

from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, ReportOption, SeedOption, check_outputs, show
from trocar.core.errors import InputError
from trocar.studies.runner import run_study, studies

app = new_app()


@app.command(no_args_is_help=True)
def study(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(studies())}.")],
    seed: SeedOption = 0,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers.")
    ] = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SIZE=N", help="Run fewer or more trials, as in repeats=2."),
    ] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat a publication's experiment on the phantom.

    It uses every core. If it is interrupted, the same command resumes it.
    """
    check_outputs([report])
    show(run_study(name, seed, cluster=cluster, sizes=dict(map(_size, sizes or ())), page=report), as_json)


def _size(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    if not count.strip().isdecimal():
        raise InputError(f"{text!r} is not a name and a count", "Write it as in --set repeats=2")
    return name.strip().replace("-", "_"), int(count)
