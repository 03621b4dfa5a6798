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
from trocar.formats.report import Report
from trocar.formats.tables import TableLike, table_file
from trocar.models.tendon.adaptation import Method
from trocar.models.tendon.fit_report import TOLERANCE_MM, Rows, report_fit
from trocar.models.tendon.fitting import fit_log, load_tool
from trocar.models.tendon.learning import Tool
from trocar.models.tendon.logs import Columns, Log, log_to_fit, log_to_predict
from trocar.models.tendon.model import Model
from trocar.models.tendon.prediction import predict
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
    misses_mm: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    """The same errors along each axis: the tracked tip less the model's."""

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

    def report(self, tolerance_mm: float = TOLERANCE_MM) -> Report:
        """Its verdict is good if 95% of the held-out errors are within the tolerance."""
        rows = Rows(self.log, self.misses_mm, self.held_out, self.outliers) if self.log else None
        return report_fit(self.calibration, self.model, rows, tolerance_mm)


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
    fitted, errors_mm = Model.from_calibration(calibration), np.linalg.norm(trial.misses_mm, axis=1)
    return Fit(calibration, fitted, errors_mm, trial.held_out, trial.outliers, log, trial.misses_mm)


def load(path: PathLike) -> Fit:
    """Read a calibration that `fit` made."""
    calibration = Calibration.load(path, "tendon")
    return Fit(calibration, Model.from_calibration(calibration))
