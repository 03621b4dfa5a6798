"""What `fit` and `load` give."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from trocar.core.files import PathLike
from trocar.formats.report import Plot, Report
from trocar.formats.tables import Table, TableLike
from trocar.models.ablation.cross_validation import held_out_band
from trocar.models.ablation.cut_tables import read_shots, table_and_setting
from trocar.models.ablation.depth_model import Band, DepthModel
from trocar.models.ablation.plots import draw_curves, draw_errors, draw_held_out
from trocar.models.ablation.verdict import verdict_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DECIMALS = 6
_CURVES = "Depth and 95% interval for a single cut, at the settings cut most often"
_HELD_OUT = "Each row's depth against its estimate from a model fitted without it"
_ERRORS = "Those errors against the exposure, and against each setting that varied"


@dataclass(frozen=True)
class FittedModel(DepthModel):
    notes: Sequence[str] = ()
    """What was left out or assumed in reading its cuts."""

    def save(self, path: PathLike) -> None:
        self.calibration().save(path)

    def predict(self, data: TableLike | ArrayLike, **setting: Any) -> pl.DataFrame:
        """The table with each row's depth and interval added, or the reason why it has none.

        Plain numbers are exposures in seconds. Keywords state settings that have no column.
        """
        table, stated = table_and_setting({"exposure_s": data} if _is_numbers(data) else data, setting)
        shots, gaps = read_shots(table, self.coverage.sole_values() | stated)
        band, reasons = self.band_in_range(shots)
        depths_mm = np.round(band, _DECIMALS)
        for row, gap in gaps.items():
            depths_mm[:, row], reasons[row] = np.nan, gap
        added = [pl.Series(*part, nan_to_null=True) for part in zip(Band._fields, depths_mm, strict=True)]
        added.append(pl.Series("reason", reasons, pl.String))
        given = []
        for column in table.cells:
            if table.decimal_mark == "," and column.name in table.numeric_names:
                column = pl.Series(column.name, table.numbers([column.name])[:, 0], nan_to_null=True)
            elif column.dtype == pl.String:
                column = pl.Series(column.name, table.text(column.name), pl.String)
                if isinstance(data, str | os.PathLike):
                    with suppress(pl.exceptions.InvalidOperationError):
                        column = column.replace("", None).cast(pl.Float64)
            taken = column.name.casefold() in (*Band._fields, "reason")
            given.append(column.alias(f"given_{column.name}") if taken else column)
        return pl.DataFrame({column.name: column for column in (*given, *added)})

    def plot(self) -> "Figure":
        return self.report().figure()

    def report(self) -> Report:
        """What `trocar laser fit` shows."""
        scatter, held_out = self.form.scatter, self.held_out
        figures = {
            "model": self.name,
            "cuts": int(self.cuts.count.sum()) if self.cuts else sum(source.rows for source in self.sources),
            "held_out_rmse_mm": held_out["rmse_mm"],
            "held_out_coverage95": held_out.get("coverage95"),
            "held_out_method": held_out["method"],
            "scatter_fixed_mm": scatter.fixed_mm,
            "scatter_share_of_depth": scatter.proportional,
        }
        covered = [{"setting": name, "covered": span} for name, span in self.coverage.summary().items()]
        plots = [Plot(_CURVES, partial(draw_curves, self))]
        if self.cuts:
            band = cache(partial(held_out_band, self.cuts, self.name))
            plots += [
                Plot(caption, partial(draw, self.cuts, band))
                for caption, draw in ((_HELD_OUT, draw_held_out), (_ERRORS, draw_errors))
            ]
        return Report(
            "Laser depth model",
            "your data",
            figures,
            {"valid_range": covered},
            self.notes,
            plots,
            verdict_on(self),
        )


def _is_numbers(data: Any) -> bool:
    if isinstance(data, Table) or hasattr(data, "columns"):
        return False
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiu":
        return data.ndim <= 1
    values = np.asarray(data, dtype=object)
    return values.ndim <= 1 and all(isinstance(value, Real) for value in values.flat)
