"""`trocar view`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli.app import new_app
from trocar.cli.common import BrowserOption, PortOption, check_outputs
from trocar.core.errors import InputError

app = new_app()


@app.command(no_args_is_help=True)
def view(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="A volume, masks, meshes, points and tracked sweeps."),
    ],
    config: Annotated[
        list[Path] | None, typer.Option(metavar="PLUS.xml", help="The calibration that places a sweep.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.mrk.json", help="Where the page saves the picked point."
        ),
    ] = None,
    port: PortOption = 0,
    browser: BrowserOption = True,
) -> None:
    """Show three slices and a 3D view. Click to pick a point or to measure."""
    from trocar.console import run_page
    from trocar.console.view import PAGE, ViewPage

    if output and not output.name.lower().endswith(".mrk.json"):
        raise InputError("a point is saved as 3D Slicer's markups", "End its name in .mrk.json", file=output)
    check_outputs([output], [*files, *(config or [])])
    page = ViewPage(files, config or [], output)
    run_page(PAGE, page.calls, until=lambda: False, port=port, open_browser=browser)
