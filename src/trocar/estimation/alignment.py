"""The offset and drift between two clocks, from a motion or a tap that both recorded."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.estimation.signals import Signal, detrended, principal_axes

MAX_DRIFT = 0.04
"""Crystals differ by 0.01%, but a scanner's true frame rate can be some percent off its nominal one."""

_MIN_SAMPLES = 12
_MIN_CORRELATION = 0.5
_MIN_LOG_ODDS = 4.0
_DRIFT_LOG_ODDS = 6.0
_FIRST_SCALES = 400  # The exhaustive search covers this many time scales; the rest only refines it.
_CANDIDATES = 5
_MAX_GRID = 4_000_000
_TAP_WINDOW_S = 0.25
_TAP_NOISE_MULTIPLE = 10.0
_MOST_TAPS = 6


class NotAlignableError(InputError):
    """The recordings do not settle how their clocks relate."""


class Alignment(NamedTuple):
    """A(t) matches B(t + lag_s + drift * (t - start_s))."""

    lag_s: float
    drift: float
    """Zero unless the recordings show one."""
    start_s: float
    """The time of A's first sample."""
    correlation: float
    """Of the two main motions once aligned, without its sign."""
    lag95_s: float
    """Half the 95% interval that noise leaves. A physical delay between the two motions counts as lag."""

    def on_b(self, a_time_s: Floats) -> Floats:
        return a_time_s + self.lag_s + self.drift * (a_time_s - self.start_s)

    def on_a(self, b_time_s: Floats) -> Floats:
        return self.start_s + (b_time_s - self.lag_s - self.start_s) / (1 + self.drift)


class _Fit(NamedTuple):
    """The points at time t, counted from the first, match the curve at `offset_s + (1 + drift) * t`."""

    unexplained: float
    offset_s: float
    drift: float


class _Pair:
    """Two main motions: the more sparsely sampled as points, the other as a smooth curve."""

    def __init__(self, a: Signal, b: Signal) -> None:
        self.a, self.b = _main_motion(a, "first"), _main_motion(b, "second")
        self._swapped = self.a.interval_s < 0.99 * self.b.interval_s
        points, curve = (self.b, self.a) if self._swapped else (self.a, self.b)
        self._starts_s = points.time_s[0], curve.time_s[0]
        self.scale_s = min(_time_scale_s(curve), max(_time_scale_s(points), points.interval_s))
        self.points = Signal(points.time_s - points.time_s[0], points.values)
        step_s = max(self.scale_s / 30, curve.interval_s / 8, curve.span_s / _MAX_GRID)
        grid_s = np.arange(0, curve.span_s, min(step_s, max(curve.interval_s, curve.span_s / _MAX_GRID)))
        values = Signal(curve.time_s - curve.time_s[0], curve.values).at(grid_s)[:, 0]
        # Interpolation averages noise more between samples than at them, which would attract the lag.
        width = 0.6 * curve.interval_s / grid_s[1]
        weight = ndimage.gaussian_filter1d(np.isfinite(values).astype(float), width)
        smooth = ndimage.gaussian_filter1d(np.nan_to_num(values), width) / np.maximum(weight, 1e-9)
        self._grid_s, self._curve = grid_s, np.where(np.isfinite(values), smooth, np.nan)

    def curve_at(self, time_s: Floats) -> Floats:
        return np.interp(time_s, self._grid_s, self._curve, left=np.nan, right=np.nan)

    def residual(self, offset_s: float, drift: float, around: tuple[float, float] | None = None) -> Floats:
        """What the curve leaves unexplained of the points that it overlaps, as a share of their spread."""
        time_s, values = self.points
        if around is not None:
            first, last = np.searchsorted(time_s, around)
            time_s, values = time_s[first:last], values[first:last]
        curve = self.curve_at(offset_s + (1 + drift) * time_s)
        both = np.isfinite(curve)
        if both.sum() < _MIN_SAMPLES:
            return np.ones(1)
        points, curve = detrended(Signal(time_s[both], np.column_stack([values[both], curve[both]]))).T
        residual: Floats = points - curve * (curve @ points) / max(curve @ curve, 1e-300)
        return residual / math.sqrt(points @ points) if points.any() else np.ones(1)

    def fit(self, offset_s: float, drift: float, around: tuple[float, float] | None = None) -> _Fit:
        return _Fit(max(float(np.sum(self.residual(offset_s, drift, around) ** 2)), 1e-9), offset_s, drift)

    def independent_samples(self, fit: _Fit) -> float:
        """How many independent errors the overlap holds, since neighbouring residuals are alike."""
        residual = self.residual(fit.offset_s, fit.drift)
        alike = max(float(residual[1:] @ residual[:-1]) / max(residual @ residual, 1e-300), 0.0)
        by_time = len(residual) * self.points.interval_s / (2 * self.scale_s)
        return min(len(residual), max(len(residual) * (1 - alike) / (1 + alike), by_time / 2), 4 * by_time)

    def log_odds(self, better: _Fit, worse: _Fit) -> float:
        # Misfits under 0.1% come from interpolation, and say nothing about the clocks.
        ratio = (worse.unexplained + 1e-3) / (better.unexplained + 1e-3)
        return min(self.independent_samples(better), 200) / 2 * math.log(ratio)

    def offset_for(self, lag_s: float, drift: float = 0.0) -> tuple[float, float]:
        """The offset and drift of a `_Fit` for those of an `Alignment`."""
        clock = Alignment(lag_s, drift, self.a.time_s[0], 0.0, 0.0)
        to_curve = clock.on_a if self._swapped else clock.on_b
        offset_s = float(to_curve(np.array(self._starts_s[0]))) - self._starts_s[1]
        return offset_s, 1 / (1 + drift) - 1 if self._swapped else drift

    def alignment(self, fit: _Fit, start_s: float) -> Alignment:
        points_s, curve_s = self._starts_s
        if self._swapped:
            b_s, drift = (
                points_s + (start_s - curve_s - fit.offset_s) / (1 + fit.drift),
                1 / (1 + fit.drift) - 1,
            )
        else:
            b_s, drift = curve_s + fit.offset_s + (1 + fit.drift) * (start_s - points_s), fit.drift
        # A shift by one time scale decorrelates the motions; fitting a drift doubles the error at the start.
        noise = math.sqrt(fit.unexplained / max(1 - fit.unexplained, 1e-9) / self.independent_samples(fit))
        lag95_s = 2 * self.scale_s * noise * (2 if fit.drift else 1)
        correlation = math.sqrt(max(1 - fit.unexplained, 0))
        return Alignment(float(b_s - start_s), float(drift), float(start_s), correlation, float(lag95_s))


def align(
    a: Signal, b: Signal, *, max_lag_s: float = math.inf, max_drift: float = MAX_DRIFT, close_s: float = 0.0
) -> Alignment:
    """Align by correlating the two main motions, whatever their sign, unit, rate and clock's epoch.

    With `close_s`, the stamps are kept if they are right to within that, or fit as well as any other.
    """
    pair = _Pair(a, b)
    found = sorted(
        _polish(pair, fit, window, max_drift) for fit, window in _search(pair, max_lag_s, max_drift)
    )
    if not found:
        raise NotAlignableError(
            "the recordings overlap too little", "Record both together, or allow more lag"
        )
    best = found[0]
    steady = _polish(pair, _without_drift(pair, best), (0, pair.points.span_s), 0.0) if best.drift else best
    rivals = [fit for fit in found[1:] if _apart_s(pair, fit, best) > pair.scale_s]
    if pair.log_odds(best, steady) < _DRIFT_LOG_ODDS:
        best = steady
    start_s = a.time_s[0]
    result = pair.alignment(best, start_s)
    doubtful = bool(rivals) and pair.log_odds(best, rivals[0]) < _MIN_LOG_ODDS
    if close_s:
        stamped = pair.fit(*pair.offset_for(0.0))
        near = any(
            not fit.drift * pair.points.span_s > close_s and _apart_s(pair, fit, stamped) <= close_s
            for fit in (best, *(fit for fit in found if pair.log_odds(best, fit) < _MIN_LOG_ODDS))
        )
        if near:
            return pair.alignment(stamped, start_s)._replace(lag_s=0.0, drift=0.0)
    if result.correlation < _MIN_CORRELATION:
        cause = f"the recordings show no common motion (correlation {result.correlation:.2f} at best)"
        raise NotAlignableError(cause, "Check the columns, or synchronise by a tap")
    if doubtful:
        other_s = pair.alignment(rivals[0], start_s).lag_s
        cause = f"lags of {result.lag_s:.2f} s and {other_s:.2f} s fit about equally well"
        raise NotAlignableError(cause, "Limit the lag, record longer, or synchronise by a tap")
    return result


def align_by_taps(
    a: Signal, b: Signal, *, motions: tuple[Signal, Signal] | None = None, max_drift: float = MAX_DRIFT
) -> Alignment:
    """Align by a knock that both sensors felt. A second knock, ten seconds or more later, gives the drift.

    A glitch looks like a tap, so of all pairings the one that best matches the motion between them wins.
    `motions` are cleaner versions of `a` and `b` to judge that by.
    """
    pair = _Pair(*(motions or (a, b)))
    start_s = a.time_s[0]
    taps = list(itertools.product(_tap_times_s(a, "first"), _tap_times_s(b, "second")))
    clocks = [(b_s - a_s, 0.0, a_s) for a_s, b_s in taps]
    for (a_s, b_s), (later_a_s, later_b_s) in itertools.permutations(taps, 2):
        if later_a_s - a_s > 10 and abs(drift := (later_b_s - b_s) / (later_a_s - a_s) - 1) <= max_drift:
            clocks.append((b_s - a_s, drift, a_s))
    fits = [
        pair.fit(*pair.offset_for(lag_s + drift * (pair.a.time_s[0] - a_s), drift))
        for lag_s, drift, a_s in clocks
    ]
    best = min(fits, key=lambda fit: fit.unexplained * (0.8 if fit.drift else 1.0))
    return pair.alignment(best, start_s)._replace(lag95_s=max(a.interval_s, b.interval_s))


def _main_motion(signal: Signal, which: str) -> Signal:
    signal = signal.without_missing()
    if len(signal.time_s) < _MIN_SAMPLES:
        cause = f"the {which} recording has only {len(signal.time_s)} samples"
        raise NotAlignableError(cause, f"Give at least {_MIN_SAMPLES}")
    values = detrended(signal)
    motion = values @ principal_axes(values)[:, :1]
    if motion.std() <= 1e-9 * np.abs(signal.values).max():
        raise NotAlignableError(f"the {which} recording shows no motion", "Choose columns that move")
    return Signal(signal.time_s, motion / motion.std())


def _time_scale_s(motion: Signal) -> float:
    """How long the motion takes to lose half of its likeness to itself."""
    step_s = max(motion.interval_s, motion.span_s / _MAX_GRID)
    values = np.nan_to_num(motion.at(np.arange(motion.time_s[0], motion.time_s[-1], step_s))[:, 0])
    size = fft.next_fast_len(2 * len(values), real=True)
    likeness = fft.irfft(np.abs(fft.rfft(values, size)) ** 2, size)[: len(values)]
    return step_s * max(int(np.argmax(likeness < likeness[0] / 2)) - 0.5, 0.5)


def _search(pair: _Pair, max_lag_s: float, max_drift: float) -> list[tuple[_Fit, tuple[float, float]]]:
    """The best distinct matches of a stretch of the points, over every offset and drift."""
    time_s, values = pair.points
    span_s = min(pair.points.span_s, _FIRST_SCALES * pair.scale_s)
    curve_span_s = float(pair._grid_s[-1])
    if curve_span_s < 2 * span_s:  # A short curve could lie anywhere along the points.
        span_s = min(pair.points.span_s, 20 * span_s)
    # The fullest stretch, and of equally full ones the middle one, where the overlap is surest.
    counts = np.searchsorted(time_s, time_s + span_s, side="right") - np.arange(len(time_s))
    fullest = np.flatnonzero(counts >= 0.98 * counts.max())
    first_s = time_s[fullest[len(fullest) // 2]] if span_s < pair.points.span_s else 0.0
    inside = (time_s >= first_s) & (time_s <= first_s + span_s)
    window = (first_s, first_s + span_s + 1e-9)
    time_s, points = time_s[inside] - first_s, values[inside, 0]

    step_s = pair.scale_s / 3
    curve = pair.curve_at(np.arange(0, curve_span_s, step_s))
    slots = int(span_s * (1 + max_drift) / step_s) + 2
    size = fft.next_fast_len(len(curve) + slots, real=True)
    curve_sums = fft.rfft([np.isfinite(curve), np.nan_to_num(curve), np.nan_to_num(curve) ** 2], size)
    shifts_s = (np.arange(size) - (size - len(curve))) * step_s
    stamped_s = pair.offset_for(0.0)[0]
    turns = math.ceil(max_drift * min(span_s, curve_span_s) / pair.scale_s * 1.5)
    scores, drifts = np.zeros(size), np.zeros(size)
    for drift in np.linspace(-max_drift, max_drift, 2 * turns + 1):
        slot = np.rint(time_s * (1 + drift) / step_s).astype(np.int64)
        sums = fft.rfft([np.bincount(slot, points**power, slots) for power in range(3)], size).conj()
        products = curve_sums[[0, 0, 0, 1, 2, 1]] * sums[[0, 1, 2, 0, 0, 1]]
        count, p, pp, c, cc, pc = np.roll(fft.irfft(products, size), size - len(curve), axis=1)
        enough = count >= max(0.5 * count.max(), _MIN_SAMPLES - 0.5)
        enough &= np.abs(shifts_s - (1 + drift) * first_s - stamped_s) <= max_lag_s + step_s
        spreads = np.maximum((count * pp - p * p) * (count * cc - c * c), 1e-6)
        score = np.where(enough, (count * pc - p * c) ** 2 / spreads, 0.0)
        drifts = np.where(score > scores, drift, drifts)
        scores = np.maximum(score, scores)

    peaks = np.flatnonzero((scores == ndimage.maximum_filter1d(scores, 7)) & (scores > 0))
    chosen = peaks[np.argsort(-scores[peaks], kind="stable")[:_CANDIDATES]]
    fits = [_Fit(1 - scores[at], shifts_s[at] - (1 + drifts[at]) * first_s, drifts[at]) for at in chosen]
    if pair.fit(stamped_s, 0.0).unexplained < 1:
        fits.append(_Fit(1.0, stamped_s, 0.0))
    return [(fit, window) for fit in fits]


def _polish(pair: _Pair, fit: _Fit, window: tuple[float, float], max_drift: float) -> _Fit:
    """Refine a match on its window, then on ever wider ones, until it covers all the points."""
    middle_s, half_s = sum(window) / 2, (window[1] - window[0]) / 2

    def moved(step: Floats) -> _Fit:
        shift_s, turn_s = np.clip(step, -1.5, 1.5) * pair.scale_s
        drift = float(np.clip(fit.drift + turn_s / half_s, -max_drift, max_drift))
        offset_s = fit.offset_s + shift_s + (fit.drift - drift) * middle_s
        return pair.fit(offset_s, drift, (middle_s - half_s, middle_s + half_s + 1e-9))

    while True:
        options = {
            "initial_simplex": [[0, 0], [0.2, 0], [0, 0.2]],
            "xatol": 1e-3,
            "fatol": 1.0,
            "maxfev": 120,
        }
        step = optimize.minimize(
            lambda x: moved(x).unexplained, [0, 0], method="Nelder-Mead", options=options
        ).x
        fit = moved(step)
        if half_s >= max(middle_s, pair.points.span_s - middle_s):
            return fit
        half_s *= 4


def _without_drift(pair: _Pair, fit: _Fit) -> _Fit:
    return _Fit(1.0, fit.offset_s + fit.drift * float(pair.points.time_s.mean()), 0.0)


def _apart_s(pair: _Pair, first: _Fit, second: _Fit) -> float:
    """How far two clocks disagree at most."""
    start_s = first.offset_s - second.offset_s
    return max(abs(start_s), abs(start_s + (first.drift - second.drift) * pair.points.span_s))


def _tap_times_s(signal: Signal, which: str) -> list[float]:
    """When the strongest brief jolts began."""
    time_s, values = signal.without_missing()
    jolts = np.abs(np.diff(values, 2, axis=0))
    usual = np.quantile(jolts, 0.8, axis=0)
    strength = (jolts / np.where(usual > 0, usual, np.maximum(jolts.mean(axis=0), 1e-300))).max(axis=1)
    # A second difference first shows a jolt in its last sample.
    time_s, found = time_s[2:], []
    while len(found) < _MOST_TAPS and strength.max() > _TAP_NOISE_MULTIPLE:
        peak = int(strength.argmax())
        near = np.abs(time_s - time_s[peak]) <= max(_TAP_WINDOW_S, 2.5 * signal.interval_s)
        found.append(float(time_s[np.argmax(near & (strength > 0.25 * strength[peak]))]))
        strength[near] = 0
    if not found:
        raise NotAlignableError(
            f"the {which} recording shows no tap", "Tap harder, or synchronise by correlation"
        )
    return found
