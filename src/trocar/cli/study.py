"""`trocar study`."""

from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, ReportOption, SeedOption, show
from trocar.core.discovery import names_in
from trocar.studies.runner import run_study

app = new_app()


@app.command(no_args_is_help=True)
def study(
    name: Annotated[
        str, typer.Argument(help=f"One of: {', '.join(names_in('trocar.studies.experiments'))}.")
    ],
    seed: SeedOption = 0,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat a publication's experiment on the phantom."""
    show(run_study(name, seed), as_json, report)
