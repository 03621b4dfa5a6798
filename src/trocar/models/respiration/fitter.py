"""Fitting a model to any beginning of a recording."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.core.validation import validated
from trocar.estimation.signals import Signal
from trocar.models.respiration.adaptive import Adaptive
from trocar.models.respiration.features import FeatureFilter, Projection
from trocar.models.respiration.model import Pairs
from trocar.models.respiration.parameters import DEFAULT_MODEL, MODELS, Parameters, Pattern, Sensor
from trocar.models.respiration.recording import Recording
from trocar.models.respiration.static import TRAINING_SHARE
from trocar.models.respiration.surrogates import conditioned
from trocar.models.respiration.tracker import FrontEnd, paired, spaced

MIN_SPAN_S = 12.0
"""Two or three breaths."""
MIN_FIXES = 12
_MIN_SD_MM = 0.05
_REFIT_GROWTH = 1.5
_PATTERN_STEP_S = 0.04  # Faster samples add nothing to the range and speed of breathing.
_SETTLED_FIXES, _SETTLED_S = 200, 150.0
_WILD_MULTIPLE = 6.0  # Ten patients' deepest breaths reach 2.6.


class Stage(NamedTuple):
    """A model, and the whole recording less the wild rows of the part that it was fitted to."""

    parameters: Parameters
    surrogate: Signal
    fixes: Signal


class Fitter:
    """A recording, conditioned once, from any beginning of which a model can be fitted."""

    def __init__(self, recording: Recording, model: str = DEFAULT_MODEL, latency_s: float = 0.0) -> None:
        if recording.target_mm is None:
            raise InputError("there is neither a target nor a calibration", "Give one of them")
        if model not in MODELS:
            raise unknown_name("model", model, MODELS)
        self._model = MODELS[model]
        self._surrogate = surrogate = recording.surrogate.without_missing()
        self.fixes = spaced(recording.target_mm.without_missing())
        self._target_columns = list(recording.target_columns)
        _require_enough(self.fixes.time_s)
        if len(surrogate.time_s) < MIN_FIXES:
            raise InputError("the surrogate is empty or NaN almost throughout", "Check its columns")
        kind, interval_s = recording.kind, surrogate.rows(slice(MIN_FIXES)).span_s / (MIN_FIXES - 1)
        sensor = {"kind": kind, "columns": recording.surrogate_columns, "interval_s": interval_s}
        self._sensor = validated(Sensor, {**sensor, "latency_s": latency_s})
        self._channels = Signal(*FrontEnd(self._sensor).run(*surrogate))
        self._measured = conditioned(surrogate, kind) if latency_s else self._channels
        self._matched = paired(self._channels, self.fixes)
        _require_enough(self._matched.time_s, " while the surrogate is usable")

    def stage(self, count: int | None = None, *, trained: bool = True) -> Stage:
        """From the first `count` true positions. An untrained adaptive model learns from them as it runs."""
        until_s = self._matched.time_s[:count][-1]
        surrogate = _without_wild(self._surrogate, self._measured, until_s)
        fixes = _without_wild(self.fixes, self.fixes, until_s)
        channels = self._channels
        if surrogate is not self._surrogate:
            channels = Signal(*FrontEnd(self._sensor).run(*surrogate.through(until_s)))
        channels = channels.through(until_s)
        return Stage(self._fit(channels, fixes.rows(fixes.time_s <= until_s), trained), surrogate, fixes)

    def pairs(self, projection: Projection) -> Pairs:
        features = FeatureFilter(projection).run(*self._channels)
        return paired(Signal(self._channels.time_s, features), self.fixes)

    def split(self) -> tuple[Stage, Signal]:
        """A model of the first two thirds of the true positions, and the last third."""
        count = round(len(self._matched.time_s) * TRAINING_SHARE)
        test = self._matched.rows(slice(count, None))
        return self.stage(count), Signal(test.time_s, test.target_mm)

    def stages(self) -> Iterator[tuple[float, Stage]]:
        """Ever better models, each with the time of the first row that may use it.

        A stage begins whenever the span of the true positions has grown by half, or when they pause.
        """
        time_s, due_s, fitted, refusal = self._matched.time_s, MIN_SPAN_S, False, None
        for last in range(MIN_FIXES - 1, len(time_s)):
            span_s = time_s[last] - time_s[0]
            patience_s = max(1.0, 3 * span_s / last)
            paused = last + 1 == len(time_s) or time_s[last + 1] - time_s[last] > patience_s
            if span_s < (MIN_SPAN_S if paused else due_s):
                continue
            due_s = span_s * _REFIT_GROWTH
            known_from = self._surrogate.time_s.searchsorted(time_s[last] + (patience_s if paused else 0.0))
            try:
                stage = self.stage(last + 1, trained=False)
            except InputError as error:  # A recording may begin with a breath held.
                refusal = error
                continue
            fitted = True
            if known_from + 1 < len(self._surrogate.time_s):
                yield float(self._surrogate.time_s[known_from + 1]), stage
            if span_s >= _SETTLED_S and (last >= _SETTLED_FIXES or paused):
                return
        if refusal and not fitted:
            raise refusal

    def _fit(self, channels: Signal, fixes: Signal, trained: bool) -> Parameters:
        matched = paired(channels, fixes)
        if matched.variance_mm2 < _MIN_SD_MM**2:
            cause = f"the target moves by only {np.ptp(matched.target_mm, axis=0).max():.2g} mm"
            raise InputError(cause, "Check its columns; if they are in metres, name them like x_m")
        projection = Projection.fit(Signal(matched.time_s, matched.features), matched.target_mm)
        features = Signal(channels.time_s, FeatureFilter(projection).run(*channels))
        pairs = paired(features, Signal(matched.time_s, matched.target_mm))
        seen = features.without_missing()
        first = max(int(seen.time_s.searchsorted(matched.time_s[0])) - 1, 0)
        seen = seen.rows(slice(first, None, max(round(_PATTERN_STEP_S / seen.interval_s), 1)))
        fit = self._model.fit if trained or self._model is not Adaptive else Adaptive.prior
        return Parameters(
            sensor=self._sensor,
            target_columns=self._target_columns,
            projection=projection,
            pattern=Pattern.fit(seen.values, pairs, seen.interval_s),
            correspondence=fit(pairs),
        )


def _without_wild(signal: Signal, inspected: Signal, until_s: float) -> Signal:
    """Less the rows up to `until_s` where `inspected` is far beyond its usual motion, as in a dropout."""
    time_s, values = inspected.before(np.nextafter(until_s, np.inf)).without_missing()
    distances = np.linalg.norm(values - np.median(values, axis=0), axis=1)
    limit = _WILD_MULTIPLE * np.quantile(distances, 0.9)
    wild_s = time_s[distances > limit]
    return signal.rows(~np.isin(signal.time_s, wild_s)) if limit and len(wild_s) else signal


def _require_enough(time_s: Floats, condition: str = "") -> None:
    span_s = float(np.ptp(time_s)) if len(time_s) else 0.0
    if len(time_s) < MIN_FIXES or span_s < MIN_SPAN_S:
        cause = f"the calibration is too short: {len(time_s)} true positions over {span_s:.1f} s{condition}"
        raise InputError(cause, f"Give at least {MIN_FIXES} over {MIN_SPAN_S:g} s; a minute is better")
