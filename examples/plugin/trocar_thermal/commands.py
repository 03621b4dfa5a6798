"""`trocar thermal`."""

from pathlib import Path
from typing import Annotated

import typer

from trocar.cli import new_app
from trocar.formats.tables import read_table
from trocar_thermal import calibration

app = new_app()


@app.callback()
def thermal() -> None:
    """Heat tissue, and keep it under a temperature."""


@app.command()
def fit(table: Path, bath_c: float, output: Annotated[Path, typer.Option("-o")]) -> None:
    """Calibrate from the column `thermocouple`, read in a bath at BATH_C."""
    fitted = calibration.fit(read_table(table).numbers(["thermocouple"]), bath_c, table.name)
    fitted.save(output)
    print(f"95% of held-out readings are within {fitted.held_out['error95_c']:.2f} C")
