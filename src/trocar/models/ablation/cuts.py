"""Many shots of the laser as columns, with and without the depths that they cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trocar.core.arrays import Bools, Floats, Ints
from trocar.models.ablation.dose import SQUARE_WAVE_DUTY, Setting, beam_on_s

PULSE_NUMBERS = ("pulse_s", "duty")
NUMBERS = ("power_w", "scan_time_ms", "length_mm", *PULSE_NUMBERS)
LABELS = ("mode", "tissue", "laser")
DEEPEST_MM = 50.0
"""A greater depth must be in another unit."""
_FEW_VALUES = 100
"""Among so few, a search for each row is quicker than sorting the rows."""

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Shots:
    exposure_s: Floats
    """How long the footswitch was down."""
    beam_on_s: Floats
    settings: Columns
    """Those that were recorded. A number is 0 where it does not apply, as a length to a spot."""

    @classmethod
    def of(cls, exposure_s: ArrayLike, **settings: ArrayLike) -> "Shots":
        """Each setting is one value for all shots, or one for each."""
        exposure = np.atleast_1d(np.asarray(exposure_s, dtype=float))
        columns = {
            name: np.broadcast_to(np.asarray(value, dtype=str if name in LABELS else float), exposure.shape)
            for name, value in settings.items()
        }
        if "mode" not in columns and "pulse_s" in columns:
            columns["mode"] = np.where(columns["pulse_s"] > 0, "rp", "cw")
        beam_on = exposure.copy()
        if "mode" in columns:
            pulsed = columns["mode"] == "rp"
            duty = columns.get("duty", np.zeros(len(exposure)))
            columns["duty"] = duty = np.where(pulsed, np.where(duty > 0, duty, SQUARE_WAVE_DUTY), 0.0)
            pulse_s = np.where(pulsed, columns.get("pulse_s", 0.0), 0.0)
            if "pulse_s" in columns:
                columns["pulse_s"] = pulse_s
            for length_s, share in set(zip(pulse_s[pulsed], duty[pulsed], strict=True)):
                alike = (pulse_s == length_s) & (duty == share)
                beam_on[alike] = beam_on_s(exposure[alike], length_s, share)
        return cls(
            exposure, beam_on, {name: columns[name] for name in (*NUMBERS, *LABELS) if name in columns}
        )

    @classmethod
    def by_beam_time(cls, beam_on: Floats, setting: Setting) -> "Shots":
        """Shots whose beam time is known exactly, as it is while cutting."""
        exposure_s = beam_on / setting.pulses[1]
        return cls(exposure_s, beam_on, cls.of(exposure_s, **setting.stated()).settings)

    def __len__(self) -> int:
        return len(self.exposure_s)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Shots":
        settings = {name: column[rows] for name, column in self.settings.items()}
        return Shots(self.exposure_s[rows], self.beam_on_s[rows], settings)

    @property
    def duty(self) -> Floats:
        """The share of the exposure that the beam is on, on average."""
        duty = self.settings.get("duty", np.zeros(len(self)))
        return np.where(duty > 0, duty, 1.0)

    @property
    def averaged_s(self) -> Floats:
        """The beam time if the pulses were spread evenly."""
        return self.exposure_s * self.duty if "duty" in self.settings else self.exposure_s

    def groups(self, *, by_exposure: bool) -> tuple[Ints, Ints]:
        """The first row of each distinct setting, and every row's group."""
        group, count = np.zeros(len(self), dtype=np.int64), min(len(self), 1)
        for column in (*self.settings.values(), *([self.exposure_s] if by_exposure else [])):
            if (column != column[:1]).any():
                ranks, distinct = _ranked(column)
                group = np.unique(group * distinct + ranks, return_inverse=True)[1] if count > 1 else ranks
                count = int(group.max()) + 1
        first = np.zeros(count, dtype=np.int64)
        if count > 1:
            first += len(self)
            np.minimum.at(first, group, np.arange(len(self)))
        return first, group


def _ranked(column: NDArray[Any]) -> tuple[Ints, int]:
    """Each value's place among the distinct ones, and their number."""
    values = np.unique(column)
    if len(values) > _FEW_VALUES:
        return np.unique(column, return_inverse=True)[1], len(values)
    return np.searchsorted(values, column), len(values)


@dataclass(frozen=True)
class Cuts:
    """Each row is one cut, or the mean of `count` cuts with their standard deviation."""

    shots: Shots
    depth_mm: Floats
    sd_mm: Floats
    count: Floats

    @classmethod
    def of(
        cls,
        depth_mm: ArrayLike,
        exposure_s: ArrayLike,
        sd_mm: ArrayLike = 0.0,
        count: ArrayLike = 1,
        **settings: ArrayLike,
    ) -> "Cuts":
        depth, exposure, sd, counts = (
            np.array(column, dtype=float)
            for column in np.broadcast_arrays(depth_mm, exposure_s, sd_mm, count)
        )
        return cls(Shots.of(exposure, **settings), depth, sd, counts)

    def columns(self) -> dict[str, Sequence[Any]]:
        """As `of` takes them."""
        own = {"depth_mm": self.depth_mm, "sd_mm": self.sd_mm, "count": self.count}
        columns = {"exposure_s": self.shots.exposure_s, **self.shots.settings, **own}
        return {name: column.tolist() for name, column in columns.items()}

    def __len__(self) -> int:
        return len(self.depth_mm)

    def __getitem__(self, rows: Bools | Ints) -> "Cuts":
        return Cuts(self.shots[rows], self.depth_mm[rows], self.sd_mm[rows], self.count[rows])

    @property
    def scatter_mm2(self) -> Floats:
        """The sum of squares of each row's cuts about their mean."""
        return (self.count - 1) * self.sd_mm**2

    def merged(self) -> "Cuts":
        """One row for each setting and exposure, so that single cuts and their summary fit alike."""
        first, group = self.shots.groups(by_exposure=True)
        count = np.bincount(group, self.count).astype(float)
        mean_mm = np.bincount(group, self.count * self.depth_mm) / count
        scatter = np.bincount(group, self.scatter_mm2 + self.count * (self.depth_mm - mean_mm[group]) ** 2)
        return Cuts(self.shots[first], mean_mm, np.sqrt(scatter / np.maximum(count - 1, 1)), count)

    def singles(self) -> "Cuts":
        """Evenly spread single cuts that have exactly each row's mean, standard deviation and count."""
        counts = self.count.astype(np.int64)
        rows = np.repeat(np.arange(len(self)), counts)
        count = self.count[rows]
        rank = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        z = (rank - (count - 1) / 2) / np.sqrt(count * (count + 1) / 12)
        depth_mm = self.depth_mm[rows] + self.sd_mm[rows] * z
        return Cuts(self.shots[rows], depth_mm, np.zeros(len(rows)), np.ones(len(rows)))
