"""Alignment by the motion itself: search every offset and drift, refine, and refuse when in doubt."""

import math

import numpy as np
from scipy import fft, ndimage, optimize

from trocar.core.arrays import Floats
from trocar.estimation.alignment.clock import MAX_DRIFT, Alignment, NotAlignableError
from trocar.estimation.alignment.pair import MIN_SAMPLES, Fit, Pair
from trocar.estimation.signals import Signal

_MIN_CORRELATION = 0.5
_MIN_LOG_ODDS = 4.0
_DRIFT_LOG_ODDS = 6.0
_FIRST_SCALES = 400  # The exhaustive search covers this many time scales; the rest only refines it.
_CANDIDATES = 5


def align(
    a: Signal, b: Signal, *, max_lag_s: float = math.inf, max_drift: float = MAX_DRIFT, close_s: float = 0.0
) -> Alignment:
    """Align by correlating the two main motions, whatever their sign, unit, rate and clock's epoch.

    With `close_s`, the stamps are kept if they are right to within that, or fit as well as any other.
    """
    pair = Pair(a, b)
    found = sorted(
        _polish(pair, fit, window, max_drift) for fit, window in _search(pair, max_lag_s, max_drift)
    )
    stamped = pair.fit(*pair.offset_for(0.0))
    found = [fit for fit in found if abs(fit.offset_s - stamped.offset_s) <= max_lag_s]
    if not found:
        raise NotAlignableError("no lag within the limit makes the recordings match", "Allow more lag")
    best = found[0]
    steady = _polish(pair, _without_drift(pair, best), (0, pair.points.span_s), 0.0) if best.drift else best
    rivals = [fit for fit in found[1:] if _apart_s(pair, fit, best) > pair.scale_s]
    if pair.log_odds(best, steady) < _DRIFT_LOG_ODDS:
        best = steady
    start_s = a.time_s[0]
    result = pair.alignment(best, start_s)
    doubtful = bool(rivals) and pair.log_odds(best, rivals[0]) < _MIN_LOG_ODDS
    if close_s:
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
        alike = [best, *(fit for fit in rivals if pair.log_odds(best, fit) < _MIN_LOG_ODDS)]
        first_s, other_s, *_ = sorted((pair.alignment(fit, start_s).lag_s for fit in alike), key=abs)
        cause = f"lags of {first_s:.2f} s and {other_s:.2f} s fit about equally well"
        raise NotAlignableError(cause, "Limit the lag with --max-lag, record longer, or synchronise by a tap")
    return result


def _without_drift(pair: Pair, fit: Fit) -> Fit:
    return Fit(1.0, fit.offset_s + fit.drift * float(pair.points.time_s.mean()), 0.0)


def _apart_s(pair: Pair, first: Fit, second: Fit) -> float:
    """How far two clocks disagree at most."""
    start_s = first.offset_s - second.offset_s
    return max(abs(start_s), abs(start_s + (first.drift - second.drift) * pair.points.span_s))


def _search(pair: Pair, max_lag_s: float, max_drift: float) -> list[tuple[Fit, tuple[float, float]]]:
    """The best distinct matches of a stretch of the points, over every offset and drift."""
    time_s, values = pair.points
    span_s = min(pair.points.span_s, _FIRST_SCALES * pair.scale_s)
    curve_span_s = pair.curve_span_s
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
        enough = count >= max(0.5 * count.max(), MIN_SAMPLES - 0.5)
        enough &= np.abs(shifts_s - (1 + drift) * first_s - stamped_s) <= max_lag_s + step_s
        spreads = np.maximum((count * pp - p * p) * (count * cc - c * c), 1e-6)
        score = np.where(enough, (count * pc - p * c) ** 2 / spreads, 0.0)
        drifts = np.where(score > scores, drift, drifts)
        scores = np.maximum(score, scores)

    peaks = np.flatnonzero((scores == ndimage.maximum_filter1d(scores, 7)) & (scores > 0))
    chosen = peaks[np.argsort(-scores[peaks], kind="stable")[:_CANDIDATES]]
    fits = [Fit(1 - scores[at], shifts_s[at] - (1 + drifts[at]) * first_s, drifts[at]) for at in chosen]
    if pair.fit(stamped_s, 0.0).unexplained < 1:
        fits.append(Fit(1.0, stamped_s, 0.0))
    return [(fit, window) for fit in fits]


def _polish(pair: Pair, fit: Fit, window: tuple[float, float], max_drift: float) -> Fit:
    """Refine a match on its window, then on ever wider ones, until it covers all the points."""
    middle_s, half_s = sum(window) / 2, (window[1] - window[0]) / 2

    def moved(step: Floats) -> Fit:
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
