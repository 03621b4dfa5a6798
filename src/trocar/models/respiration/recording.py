"""A surrogate and a target on one clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Source
from trocar.estimation.signals import Signal
from trocar.models.respiration.surrogates import SurrogateKind

if TYPE_CHECKING:
    from trocar.estimation.alignment import Alignment
    from trocar.formats.tables.signals import Timeline


@dataclass
class Recording:
    surrogate: Signal
    target_mm: Signal | None = None
    kind: SurrogateKind = SurrogateKind.SIGNAL
    surrogate_columns: Sequence[str] = ()
    target_columns: Sequence[str] = ()
    sources: Sequence[Source] = ()
    table_rows: "tuple[Floats, Timeline] | None" = None
    """The times of all rows of the table that it came from, and those that could be used."""
    alignment: "Alignment | None" = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        width = self.surrogate.values.shape[1]
        self.surrogate_columns = self.surrogate_columns or [f"surrogate_{n + 1}" for n in range(width)]
        if self.target_mm and not self.target_columns:
            self.target_columns = [f"target_{n + 1}_mm" for n in range(self.target_mm.values.shape[1])]

    def columns(self, estimate: tuple[Floats, Floats]) -> dict[str, Floats]:
        """The output table, with a row for each of the surrogate's."""
        time_s, values = self.surrogate.time_s, np.column_stack(estimate)
        if self.table_rows:
            time_s, timeline = self.table_rows
            values = timeline.spread(values, len(time_s))
        return {"time_s": time_s, **dict(zip([*self.target_columns, "radius95_mm"], values.T, strict=True))}
