"""The motors for a table of goals, visited in order."""

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.limits import Limit
from trocar.core.progress import with_progress
from trocar.formats.report import Report, evidence_of
from trocar.formats.tables import Table, TableLike, as_table
from trocar.models.tendon.inverse import Solution
from trocar.models.tendon.logs import Columns, Log, point_columns
from trocar.models.tendon.model import Model
from trocar.models.tendon.prediction import predict

GOALS = Limit("a table of goals", 100_000, "rows", "Split it")
_SETTLED_S = 1e6


class Solved(NamedTuple):
    model: Model
    origin: Table
    solutions: list[Solution]

    def table(self) -> pl.DataFrame:
        """A row for each goal. One that is out of reach has a `reason`, and no motors."""
        motors, nowhere = self.model.parameters.motors, np.full((len(self.solutions), 3), np.nan)
        rows = np.array([[np.nan] * len(motors) if s.motors is None else s.motors for s in self.solutions])
        names = [self.origin.output_name(m.column, m.unit) if m.unit else m.column for m in motors]
        columns: dict[str, Any] = dict(zip(names, rows.T, strict=True))
        at_rest = Log(rows, nowhere, np.linspace(0, _SETTLED_S * len(rows), len(rows)))
        columns["radius95_mm"] = predict(self.model, at_rest).radius95_mm
        for name in ("miss_mm", "new_posture", "reason"):
            columns[name] = [getattr(solution, name) for solution in self.solutions]
        return pl.DataFrame(columns).fill_nan(None)

    def report(self) -> Report:
        place, solutions = self.origin.place, self.solutions
        unreached = [row for row, solution in enumerate(solutions) if solution.reason]
        turned = [row for row, solution in enumerate(solutions) if solution.new_posture]
        figures = {"goals": len(solutions), "reached": len(solutions) - len(unreached)}
        notes = [
            f"The first goal without motors is {place(at)}: {solutions[at].reason}." for at in unreached[:1]
        ]
        if len(unreached) == len(solutions):
            notes.append("No goal is in reach. Check that they are in the tracker's frame, and their unit.")
        notes += [
            f"The tool changes its posture, first at {place(at)}: the tip may swing wide on its way there."
            for at in turned[:1]
        ]
        figures["new_postures"] = len(turned)
        evidence = evidence_of(self.origin.path)
        return Report("Motors for each goal", evidence, figures, {}, [*self.origin.notes, *notes])


def solve(model: Model, goals: TableLike, *, tip: Columns = None, start: Floats | None = None) -> Solved:
    """Each move goes straight from the last goal that was reached, and the first from the motors `start`."""
    table = as_table(goals)
    GOALS.check(len(table), table.path)
    named = [name for axis in "xyz" if (name := table.find(f"goal_{axis}"))]
    if not (names := named if tip is None and len(named) == 3 else point_columns(table, tip)):
        remedy = f"Name them x_mm, y_mm and z_mm, or give --tip, from: {', '.join(table.names[:40])}"
        raise InputError("the goals' columns are not plain from their names", remedy, file=table.path)
    if start is not None and len(start) != model.limits.shape[1]:
        remedy = f"Give one for each of: {', '.join(motor.column for motor in model.parameters.motors)}"
        raise InputError(f"the start has {len(start)} positions", remedy)
    state, solutions = None if start is None else model.move(np.array(start, dtype=float)).state, []
    for row, point in enumerate(with_progress(table.numbers(names, "mm"), "Solving")):
        if np.isfinite(point).all():
            with blamed_on(table.path, table.place(row)):
                solutions.append(model.inverse(point, state))
        else:
            solutions.append(Solution(None, state, point, math.nan, "a coordinate is missing", False))
        state = solutions[-1].state
    return Solved(model, table, solutions)
