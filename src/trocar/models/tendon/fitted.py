"""A calibrated tool, from whatever data a user has: for notebooks and the commands alike."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from trocar.core.arrays import Bools, Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.files import PathLike
from trocar.formats.report import Plot, Report, evidence_of
from trocar.formats.tables import TableLike, table_file
from trocar.models.tendon.adaptation import Method
from trocar.models.tendon.fitting import fit_log, load_tool
from trocar.models.tendon.learning import Tool
from trocar.models.tendon.logs import Columns, Log, log_to_fit, log_to_predict
from trocar.models.tendon.model import Model
from trocar.models.tendon.prediction import predict
from trocar.models.tendon.transmission import features_along
from trocar.robot import Chain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit` and `load` return. A calibration's file holds no rows, so after `load` there are none."""

    calibration: Calibration
    model: Model
    errors_mm: Floats = field(default_factory=lambda: np.zeros(0))
    """For each row: held-out where `held_out` is set, and otherwise in sample. NaN if it was not used."""
    held_out: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))
    outliers: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))
    log: Log | None = None

    def save(self, path: PathLike) -> None:
        self.calibration.save(path)

    def predict(
        self,
        data: TableLike,
        *,
        adapt: bool = False,
        method: Method = "recursive",
        threshold: float | None = None,
        commands: Columns = None,
        tip: Columns = None,
    ) -> pl.DataFrame:
        """A row for each of `data`: the tip, `radius95_mm`, and the `reason` where there is no tip."""
        log = log_to_predict(data, self.model.parameters, commands, tip)
        return predict(self.model, log, method if adapt else None, threshold).table()

    def plot(self) -> "Figure":
        return self.report().figure()

    def report(self) -> Report:
        parameters, held_out = self.model.parameters, self.calibration.held_out
        figures: dict[str, object] = {"model": self.calibration.model, "chain": parameters.chain.name}
        notes = [f"Held out: {held_out.get('method')}. The saved model was then fitted to all rows."]
        plots = [
            Plot("The backlash that was learned, as each motor alone goes up and down", self._draw_backlash)
        ]
        if self.log:
            table, outliers = self.log.origin, np.flatnonzero(self.outliers)
            used = int(np.isfinite(self.errors_mm).sum()) - len(outliers)
            figures |= {"rows": len(table), "rows_used": used, "outliers": len(outliers)}
            notes = [*table.notes, *notes]
            notes += [
                f"Gross outliers were left out, the first at {table.place(row)}." for row in outliers[:1]
            ]
            plots.insert(0, Plot("Each row's error, before the final refit", self._draw_errors))
        figures |= {
            f"held_out_{name}": held_out.get(name) for name in ("rows", "mean_mm", "rmse_mm", "p95_mm")
        }
        figures["radius95_mm"] = parameters.radius95_mm
        motors = [
            motor.model_dump(include={"column", "unit", "lower", "upper"}) for motor in parameters.motors
        ]
        evidence = evidence_of(self.log.origin.path if self.log else None)
        return Report("Tendon calibration", evidence, figures, {"motors": motors}, notes, plots)

    def _draw_errors(self, figure: "Figure") -> None:
        axes, sound = figure.subplots(), ~self.outliers
        parts = {
            "fitted": ~self.held_out & sound,
            "held out": self.held_out & sound,
            "gross outliers": ~sound,
        }
        for name, rows in parts.items():
            axes.plot(np.flatnonzero(rows), self.errors_mm[rows], ".", markersize=2, label=name)
        axes.axhline(self.model.parameters.radius95_mm, color="0.3", linewidth=1, label="95% radius")
        axes.set(xlabel="row", ylabel="tip error, mm", yscale="log")
        figure.legend(loc="outside upper center", ncols=4, frameon=False, markerscale=4)

    def _draw_backlash(self, figure: "Figure") -> None:
        axes, model, shares = figure.subplots(), self.model, np.linspace(0, 1, 101)
        for index, motor in enumerate(model.parameters.motors):
            motors = np.tile(model.parameters.transmission.centre, (3 * len(shares), 1))
            motors[:, index] = motor.lower + np.r_[shares[::-1], shares, shares[::-1]] * (
                motor.upper - motor.lower
            )
            tips = model.tips(features_along(model.feature_table, motors, np.full(len(motors), np.inf)))
            _, rising, falling = np.split(tips, 3)
            axes.plot(100 * shares, np.linalg.norm(rising - falling[::-1], axis=1), label=motor.column)
        axes.set(xlabel="motor position, % of its range", ylabel="tip, going up to going down, mm")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=1 + index // 16)


def fit(
    data: TableLike,
    tool: Tool | PathLike = None,
    model: Literal["hybrid", "paper"] = "hybrid",
    source: Source | None = None,
    *,
    commands: Columns = None,
    tip: Columns = None,
    tip_link: str | None = None,
) -> Fit:
    """Learn where the tip goes from a table, a `Log`, or an array of motors with an array as `tip`."""
    if model not in ("hybrid", "paper"):
        raise unknown_name("model", model, ["hybrid", "paper"])
    nominal = load_tool(tool, tip_link) if isinstance(tool, str | os.PathLike) else tool
    if nominal is not None and not isinstance(nominal, Chain) and np.ndim(nominal) != 1:
        raise InputError("the second argument is the tool", "Give the tips by name: fit(motors, tip=tips_mm)")
    log = log_to_fit(data, commands, tip, nominal if isinstance(nominal, Chain) else None)
    if isinstance(data, str | os.PathLike):
        source = source or Source.from_file(table_file(data), len(log.motors))
    with blamed_on(log.origin.path):
        calibration, trial = fit_log(log, nominal, model, source)
    return Fit(
        calibration, Model.from_calibration(calibration), trial.errors_mm, trial.held_out, trial.outliers, log
    )


def load(path: PathLike) -> Fit:
    calibration = Calibration.load(path, "tendon")
    return Fit(calibration, Model.from_calibration(calibration))
