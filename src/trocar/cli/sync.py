"""`trocar sync`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import JsonOption, MaxLagOption, show
from trocar.formats.sources import holds_images
from trocar.studies.report import Report, evidence_of

app = new_app()


@app.command(no_args_is_help=True)
def sync(
    a: Annotated[Path, typer.Argument(metavar="A")],
    b: Annotated[Path, typer.Argument(metavar="B")],
    columns_a: Annotated[
        str | None, typer.Option(metavar="COLS", help="The columns or stream of A that move.")
    ] = None,
    columns_b: Annotated[
        str | None, typer.Option(metavar="COLS", help="The columns or stream of B that move.")
    ] = None,
    tap: Annotated[bool, typer.Option("--tap", help="Align by a knock that both sensors felt.")] = False,
    max_lag_s: MaxLagOption = math.inf,
    as_json: JsonOption = False,
) -> None:
    """Find the clock offset and drift between two recordings of one motion, or a video and a tracker."""
    notes = ["A(t) matches B(t + lag_s + drift * (t - start_s))."]
    if not tap and (holds_images(a) or holds_images(b)):
        from trocar.procedures.scan import sync_video

        alignment = sync_video(a, b, columns_a, columns_b, max_lag_s=max_lag_s)
    else:
        from trocar.procedures.breathing.clocks import sync_tables

        alignment = sync_tables(a, b, columns_a, columns_b, tap=tap, max_lag_s=max_lag_s, notes=notes)
    show(Report("Clock alignment", evidence_of(a, b), alignment._asdict(), notes=notes), as_json)
