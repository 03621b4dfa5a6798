"""Calibrating from a recording, and tracking through one."""

from collections.abc import Iterator, Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, unknown_name
from trocar.core.validation import validated
from trocar.estimation.signals import Signal
from trocar.procedures.breathing.adaptive import Adaptive
from trocar.procedures.breathing.features import FeatureFilter, Projection
from trocar.procedures.breathing.model import Pairs
from trocar.procedures.breathing.parameters import DEFAULT_MODEL, MODELS, Parameters, Pattern, Sensor
from trocar.procedures.breathing.static import TRAINING_SHARE
from trocar.procedures.breathing.surrogates import SurrogateKind
from trocar.procedures.breathing.tracker import FrontEnd, Track, Tracker, paired, spaced

MIN_SPAN_S = 12.0
"""Two or three breaths."""
MIN_FIXES = 12
_MIN_SPREAD_MM = 0.05
_REFIT_GROWTH = 1.5
_SETTLED_FIXES, _SETTLED_S = 200, 150.0
_BATCH_ROWS = 32768


def fit(
    surrogate: Signal,
    target_mm: Signal,
    *,
    kind: SurrogateKind = SurrogateKind.SIGNAL,
    model: str = DEFAULT_MODEL,
    latency_s: float = 0.0,
    surrogate_columns: Sequence[str] = (),
    target_columns: Sequence[str] = (),
    sources: Sequence[Source] = (),
) -> Calibration:
    """Calibrate from a surrogate and true positions on one clock, each at its own rate.

    The held-out error is that of a model fitted to the first two thirds of the true positions, on the rest.
    """
    fitter = Fitter(surrogate, target_mm, kind, model, latency_s, surrogate_columns, target_columns)
    parameters = fitter.parameters()
    test, estimate = fitter.held_out()
    errors_mm = np.linalg.norm(estimate.position_mm - test.values, axis=1)
    pattern = parameters.pattern
    return Calibration(
        procedure="breathing",
        model=model,
        valid_range={
            "breath_low": pattern.low[0],
            "breath_high": pattern.high[0],
            "period_s": pattern.period_s,
        },
        held_out={
            "method": "fitted to the first two thirds of the true positions, tested on the rest with no fix",
            "positions": len(errors_mm),
            "mean_error_mm": float(errors_mm.mean()),
            "rmse_mm": float(np.sqrt(np.mean(errors_mm**2))),
            "error95_mm": float(np.quantile(errors_mm, 0.95)),
            "share_inside_radius": float(np.mean(errors_mm <= estimate.radius95_mm)),
            "target_spread_mm": float(np.sqrt(test.values.var(axis=0).sum())),
        },
        fitted_from=list(sources),
        parameters=parameters.model_dump(mode="json"),
    )


def track(
    surrogate: Signal,
    target_mm: Signal | None = None,
    *,
    calibration: Calibration | None = None,
    kind: SurrogateKind = SurrogateKind.SIGNAL,
    model: str = DEFAULT_MODEL,
    latency_s: float = 0.0,
) -> Track:
    """Estimate the target at each surrogate row, from that row and from what came before it.

    Without a calibration it calibrates itself as true positions come, so the first rows have no estimate.
    """
    surrogate = Signal.checked(*surrogate, "surrogate")
    if calibration is not None:
        return _run(Tracker(calibration), surrogate, target_mm and Signal.checked(*target_mm, "target"))
    if target_mm is None:
        raise InputError("there is neither a target nor a calibration", "Give one of them")
    fitter = Fitter(surrogate, target_mm, kind, model, latency_s)
    result = Track(
        np.full((len(surrogate.time_s), fitter.axes), np.nan), np.full(len(surrogate.time_s), np.nan)
    )
    stages = list(fitter.stages())
    for (start_s, parameters), end_s in zip(
        stages, [*(start_s for start_s, _ in stages[1:]), np.inf], strict=True
    ):
        # Each stage starts over, so that its filter has seen everything that came before.
        estimate = _run(Tracker(parameters), surrogate.before(end_s), fitter.fixes.before(end_s))
        rows = slice(int(surrogate.time_s.searchsorted(start_s)), len(estimate.radius95_mm))
        result.position_mm[rows], result.radius95_mm[rows] = (
            estimate.position_mm[rows],
            estimate.radius95_mm[rows],
        )
    return result


class Fitter:
    """A recording, conditioned once, from any beginning of which a model can be fitted."""

    def __init__(
        self,
        surrogate: Signal,
        target_mm: Signal,
        kind: SurrogateKind = SurrogateKind.SIGNAL,
        model: str = DEFAULT_MODEL,
        latency_s: float = 0.0,
        surrogate_columns: Sequence[str] = (),
        target_columns: Sequence[str] = (),
    ) -> None:
        if model not in MODELS:
            raise unknown_name("model", model, MODELS)
        self._model = MODELS[model]
        self._surrogate = surrogate = Signal.checked(*surrogate, "surrogate")
        self.fixes = spaced(Signal.checked(*target_mm, "target").without_missing())
        self.axes = self.fixes.values.shape[1]
        self._target_columns = list(target_columns or _numbered("target", self.axes, "_mm"))
        _require_enough(self.fixes.time_s)
        if len(surrogate.without_missing().time_s) < MIN_FIXES:
            raise InputError("the surrogate is empty or NaN almost throughout", "Check its columns")
        self._sensor = validated(
            Sensor,
            {
                "kind": kind,
                "columns": list(surrogate_columns or _numbered("surrogate", surrogate.values.shape[1])),
                "interval_s": surrogate.rows(slice(MIN_FIXES)).span_s / (MIN_FIXES - 1),
                "latency_s": latency_s,
            },
        )
        self._channels = FrontEnd(self._sensor).run(surrogate)
        self._matched = paired(self._channels, self.fixes)
        _require_enough(self._matched.time_s, " while the surrogate is usable")

    def parameters(self, count: int | None = None, *, trained: bool = True) -> Parameters:
        """From the first `count` true positions. An untrained adaptive model learns from them as it runs."""
        matched = self._matched.rows(slice(count))
        if matched.spread_mm2 < _MIN_SPREAD_MM**2:
            cause = f"the target moves by only {np.ptp(matched.target_mm, axis=0).max():.2g} mm"
            raise InputError(cause, "Check its columns; if they are in metres, name them like x_m")
        projection = Projection.fit(Signal(matched.time_s, matched.features), matched.target_mm)
        channels = self._channels.rows(slice(int(self._channels.time_s.searchsorted(matched.time_s[-1])) + 1))
        features = Signal(channels.time_s, FeatureFilter(projection).run(*channels))
        pairs = paired(features, Signal(matched.time_s, matched.target_mm))
        seen = features.without_missing()
        seen = seen.rows(slice(max(int(seen.time_s.searchsorted(matched.time_s[0])) - 1, 0), None))
        return Parameters(
            sensor=self._sensor,
            target_columns=self._target_columns,
            projection=projection,
            pattern=Pattern.fit(seen.values, pairs, seen.interval_s),
            correspondence=self._model.fit(pairs)
            if trained or self._model is not Adaptive
            else Adaptive.prior(pairs),
        )

    def pairs(self, projection: Projection) -> Pairs:
        features = FeatureFilter(projection).run(*self._channels)
        return paired(Signal(self._channels.time_s, features), self.fixes)

    def held_out(self) -> tuple[Signal, Track]:
        """The last third of the true positions, and their estimates by a model of the first two."""
        count = round(len(self._matched.time_s) * TRAINING_SHARE)
        test = self._matched.rows(slice(count, None))
        surrogate = self._surrogate.rows(slice(int(self._surrogate.time_s.searchsorted(test.time_s[-1])) + 1))
        estimate = _run(Tracker(self.parameters(count)), surrogate, None)
        rows = Signal(surrogate.time_s + self._sensor.latency_s, np.column_stack(estimate))
        at_fixes = paired(rows, Signal(test.time_s, test.target_mm)).features
        return Signal(test.time_s, test.target_mm), Track(at_fixes[:, :-1], at_fixes[:, -1])

    def stages(self) -> Iterator[tuple[float, Parameters]]:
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
                parameters = self.parameters(last + 1, trained=False)
            except InputError as error:  # A recording may begin with a breath held.
                refusal = error
                continue
            fitted = True
            if known_from + 1 < len(self._surrogate.time_s):
                yield float(self._surrogate.time_s[known_from + 1]), parameters
            if span_s >= _SETTLED_S and (last >= _SETTLED_FIXES or paused):
                return
        if refusal and not fitted:
            raise refusal


def _run(tracker: Tracker, surrogate: Signal, fixes: Signal | None) -> Track:
    if fixes is not None:
        tracker.add_fixes(fixes)
    starts = range(0, len(surrogate.time_s), _BATCH_ROWS)
    batches = [tracker.run(surrogate.rows(slice(start, start + _BATCH_ROWS))) for start in starts]
    return Track(*map(np.concatenate, zip(*batches, strict=True)))


def _require_enough(time_s: Floats, condition: str = "") -> None:
    span_s = float(np.ptp(time_s)) if len(time_s) else 0.0
    if len(time_s) < MIN_FIXES or span_s < MIN_SPAN_S:
        cause = f"the calibration is too short: {len(time_s)} true positions over {span_s:.1f} s{condition}"
        raise InputError(cause, f"Give at least {MIN_FIXES} over {MIN_SPAN_S:g} s; a minute is better")


def _numbered(stem: str, count: int, suffix: str = "") -> list[str]:
    return [f"{stem}_{number}{suffix}" for number in range(1, count + 1)]
