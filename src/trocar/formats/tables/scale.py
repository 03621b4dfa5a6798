"""Lengths whose size shows that they are not in the unit that they were read in."""

from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.formats.tables.table import Table

_TELLING_ROWS = 5


def refuse_impossible_scale(
    table: Table, names: Sequence[str], points_mm: Floats, travel_mm: tuple[float, float], subject: str
) -> None:
    """`travel_mm` is the least and most that the subject can move. A stated unit excuses only too little."""
    seen = points_mm[np.isfinite(points_mm).all(axis=1)]
    moved_mm = np.ptp(np.percentile(seen, [5, 95], axis=0), axis=0).max() if len(seen) else 0.0
    (least_mm, most_mm), unit = travel_mm, table.unit(names[0], "mm")
    if len(seen) >= _TELLING_ROWS and (moved_mm > most_mm or (0 < moved_mm < least_mm and not unit)):
        label = table.heading(names[0]).label
        read = f"was read as {unit}" if unit else "states no unit"
        size = "much" if moved_mm > most_mm else "little"
        cause = f"the {subject} moves too {size} for it to be {unit or 'mm'}: by {moved_mm:.3g} mm"
        raise InputError(
            f"{names[0]!r} {read}, and {cause}",
            f"State the unit in each {subject} column's name, as in {label}_m, {label}_um or {label}_mm",
            file=table.path,
        )
