"""The estimator that the guide, the batch commands and the studies all run."""

import itertools
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.estimation.forecasting import GAP_S, Forecaster
from trocar.estimation.signals import Signal
from trocar.models.respiration import features as f
from trocar.models.respiration.margins import Margins
from trocar.models.respiration.model import BEFORE, NO_MISSES, Pairs
from trocar.models.respiration.parameters import Parameters, Sensor
from trocar.models.respiration.surrogates import Conditioner

FIX_SPACING_S = 0.095
"""Fixes closer than this repeat each other's error, so the later one is passed over."""
MAX_FIX_DELAY_S = 10.0


class Track(NamedTuple):
    """One row per surrogate row, NaN where there is no estimate."""

    position_mm: Floats
    radius95_mm: Floats


class Residual(NamedTuple):
    """A fix, and how far it lay from the estimate for its time."""

    time_s: float
    position_mm: Floats
    miss_mm: float


class FrontEnd:
    """From raw surrogate rows to clean channels, forecast across the sensor's latency."""

    def __init__(self, sensor: Sensor) -> None:
        self._conditioner = Conditioner(sensor.kind, len(sensor.columns), sensor.interval_s)
        self._latency_s = sensor.latency_s
        self._forecaster: Forecaster | None = None

    def run(self, time_s: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """The result is stamped with the times that it speaks of."""
        channels = self._conditioner.run(time_s, raw)
        if not self._latency_s:
            return time_s, channels
        self._forecaster = self._forecaster or Forecaster(channels.shape[1], self._latency_s)
        return time_s + self._latency_s, self._forecaster.run(time_s, channels)[0]


class Tracker:
    """Give it surrogate rows in order, one at a time or in batches, and true positions whenever they come."""

    def __init__(self, calibration: Calibration | Parameters) -> None:
        if isinstance(calibration, Calibration):
            calibration = calibration.parameters_as(Parameters)
        self.parameters = stored = calibration
        self._front_end = FrontEnd(stored.sensor)
        self._filter = f.FeatureFilter(stored.projection)
        self._model = stored.correspondence.build()
        self.margins = Margins(stored)
        self._columns = len(stored.sensor.columns)
        self._history: deque[tuple[Floats, Floats]] = deque()
        self._now_s = self._last_fix_s = -math.inf
        axes = len(stored.target_columns)
        self._waiting = Signal(np.empty(0), np.empty((0, axes)))
        self._no_fixes = Pairs.none(self._filter.size, axes)
        self._checked, self._misses_mm = self._no_fixes[0], NO_MISSES

    @property
    def features(self) -> Sequence[float]:
        """Those of the newest row."""
        newest: list[float] = self._history[-1][1][-1].tolist()
        return newest

    @property
    def residuals(self) -> list[Residual]:
        """The fixes that the last `update` or `run` took in."""
        if not len(self._misses_mm):
            return []
        fixes = self._checked
        return list(
            map(Residual, fixes.time_s.tolist(), fixes.target_mm, self._misses_mm[:, BEFORE].tolist())
        )

    def update(self, time_s: float, surrogate: ArrayLike) -> Estimate:
        """Where the target is at this sample's time plus the calibration's latency."""
        position_mm, radii_mm = self._run(
            np.array(time_s, float, ndmin=1), np.array(surrogate, float, ndmin=2)
        )
        if math.isnan(radius95_mm := radii_mm.item()):
            return Estimate.withheld("The surrogate's sample was unusable, or the forecast is still learning")
        return Estimate.within(position_mm[0], radius95_mm)

    def fix(self, time_s: float, position_mm: ArrayLike) -> None:
        """A true position, stamped with when it was measured. It may come up to ten seconds late."""
        self.add_fixes(Signal.checked([time_s], np.reshape(position_mm, (1, -1)), "fix"))

    def add_fixes(self, fixes: Signal) -> None:
        """Each waits until the surrogate has passed its time, so it never informs its own row."""
        if fixes.values.shape[1] != self._waiting.values.shape[1]:
            cause = f"the target has {fixes.values.shape[1]} columns"
            raise InputError(cause, f"Give the calibration's: {', '.join(self.parameters.target_columns)}")
        fixes = spaced(fixes.without_missing(), self._last_fix_s)
        if len(fixes.time_s):
            self._last_fix_s = fixes.time_s[-1]
            self._queue(fixes)

    def add_sighting(self, time_s: float, position_mm: Floats) -> None:
        """A fix from a second source that spaces its own, so that neither crowds the other out."""
        self._queue(Signal(np.array([time_s]), position_mm[None]))

    def _queue(self, fixes: Signal) -> None:
        waiting = _joined([self._waiting, fixes])
        self._waiting = waiting.rows(waiting.time_s.argsort(kind="stable"))

    def run(self, surrogate: Signal) -> Track:
        return Track(*self._run(*surrogate))

    def _run(self, time_s: Floats, raw: Floats) -> tuple[Floats, Floats]:
        # Bare tuples and floats: on one row, wrapping them would take as long as the estimate.
        if raw.shape[1] != self._columns:
            cause = f"the surrogate has {raw.shape[1]} columns"
            raise InputError(cause, f"Give the calibration's: {', '.join(self.parameters.sensor.columns)}")
        if not self._now_s < time_s.item(0) < math.inf:
            raise InputError("the surrogate's time does not advance", "Give its samples in order")
        previous_s, self._now_s = self._now_s, time_s.item(-1)
        spoken_s, channels = self._front_end.run(time_s, raw)
        features = self._filter.run(spoken_s, channels)
        self._history.append((spoken_s, features))
        fixes, usable_from = self._due_fixes(previous_s, time_s)
        made = self._model.run(spoken_s, features, fixes, usable_from)
        self.margins.widen(time_s, raw, features, fixes.time_s, usable_from, made)
        position_mm, radius95_mm, self._misses_mm = made
        self._checked = fixes
        while self._history[0][0].item(-1) < self._now_s - MAX_FIX_DELAY_S:
            self._history.popleft()
        return position_mm, radius95_mm

    def _due_fixes(self, previous_s: float, time_s: Floats) -> tuple[Pairs, Ints]:
        if not len(self._waiting.time_s) or self._waiting.time_s[0] > self._now_s:
            return self._no_fixes
        count = int(self._waiting.time_s.searchsorted(self._now_s, side="right"))
        due, self._waiting = self._waiting.rows(slice(count)), self._waiting.rows(slice(count, None))
        needed = []
        for chunk in itertools.starmap(Signal, reversed(self._history)):
            needed.append(chunk)
            if chunk.time_s[0] <= due.time_s[0]:
                break
        pairs = paired(_joined(needed[::-1]), due)
        return pairs, time_s.searchsorted(pairs.time_s) + (pairs.time_s > previous_s)


def paired(signal: Signal, fixes: Signal) -> Pairs:
    """The fixes at whose times the signal is known, with its values there."""
    values = signal.at(fixes.time_s, GAP_S)
    return Pairs(fixes.time_s, values, fixes.values).rows(
        np.flatnonzero(Signal(fixes.time_s, values).present)
    )


def spaced(fixes: Signal, after_s: float = -math.inf) -> Signal:
    return fixes.rows(_spaced_rows(fixes.time_s, after_s))


def _joined(signals: Sequence[Signal]) -> Signal:
    return signals[0] if len(signals) == 1 else Signal(*map(np.concatenate, zip(*signals, strict=True)))


@kernel()
def _spaced_rows(time_s: Floats, after_s: float) -> Ints:
    rows, count = np.empty(len(time_s), np.int64), 0
    for row in range(len(time_s)):
        if time_s[row] >= after_s + FIX_SPACING_S:
            rows[count], count, after_s = row, count + 1, time_s[row]
    return rows[:count]
