"""Breathing on real patients, for left_out.py. Run alone, it gives the figures that have no baseline."""

import functools
import itertools
from unittest import mock

import numpy as np

from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.estimation.alignment import NotAlignableError, align
from trocar.formats.tables import read_table
from trocar.models.respiration import features as f
from trocar.models.respiration.terms import DRIFT_S, TERMS
from trocar.procedures import build_guide
from trocar.procedures.breathing import Forecaster, Signal, fit, track

if __package__:  # The tests check the same figures.
    from .left_out import by_group, paired, score, summary
    from .timing import DATA
else:
    from left_out import by_group, paired, score, summary
    from timing import DATA

TRUTH_ROWS, FIX_ROWS = 300, 50
FIRST_FIXES = range(0, FIX_ROWS, 10)
SLIP_ROWS = (640, 1010)
FIXES, NO_FIX = "Liver and lung, a fix every 10 s", "Liver and lung, no fix"
LIVERS = "Liver alone, a fix every 10 s"
SLIPPED = "Liver, no fix, after a simulated slip of a quarter or 0.4 of a breath"
MODEL, FORECASTER = "trocar.models.respiration", "trocar.estimation.forecasting"


def with_terms(variance):
    return {f"{MODEL}.terms.TERMS": tuple(term._replace(variance=variance(term)) for term in TERMS)}


def without(features, memory_s=np.inf):
    return with_terms(
        lambda term: term.variance * (term.feature not in features or term.memory_s != memory_s)
    )


RULES = {
    "lags": without([f.RATE, f.LAG, f.LONG_LAG]),
    "baseline": without([f.BASELINE]),
    "curvature": without([f.SQUARE, f.CUBE, f.BUMP]),
    "loop": without([f.LOOP]),
    "pace": without([f.PACE]),
    "direction": without([f.DIRECTION, f.HEADING, f.SLIDE]),
    "drifting-offset": without([f.ONE], DRIFT_S),
    "drifting-shape": without([f.SWING, f.LAG, f.DIRECTION], DRIFT_S),
    "passing-errors": without([f.ONE, f.SWING], TERMS[-1].memory_s),
    "outliers": {f"{MODEL}.adaptive._OUTLIER_SDS": np.inf},
    "noise-floor": {f"{MODEL}.adaptive._FLOOR_SHARE": 1e-4},
    "drift-allowance": {f"{MODEL}.adaptive.drift_mm2": lambda *_: 0.0},
    "rising-multiple": {f"{MODEL}.adaptive._BREATH_S": np.inf},
    "step-of-rest": {f"{MODEL}.margins._STEP_SHARE": np.inf},
    "creep-of-rest": {f"{MODEL}.margins._CREEP_SHARE": np.inf},
    "regression": {f"{FORECASTER}._PRIOR_VARIANCE": 0.0},
    "stretch": {f"{FORECASTER}._STRETCH_VARIANCE": 0.0},
    "level": {f"{FORECASTER}._LEVEL_WEIGHT": 0.0},
    "recency": {f"{FORECASTER}._RECENCY": 1.0},
}


def livers(data, organ="liver"):
    """By name: time, surrogate and target."""
    for surrogate_path in sorted((data / "breathing/interact-liver-lung" / organ).glob("*_resp.txt")):
        surrogate, target = np.loadtxt(surrogate_path), np.loadtxt(str(surrogate_path).replace("_resp", ""))
        rows = min(len(surrogate), len(target))
        name = surrogate_path.name.removesuffix("_resp.txt")
        yield (
            name[-3:] if organ == "liver" else name,
            (surrogate[:rows, 0], surrogate[:rows, 1], target[:rows, 1:4]),
        )


@functools.cache
def patients():
    """Each record with its patient, who appears to be a liver record's first two digits."""
    return [(f"liver {name[:2]}", record) for name, record in livers(DATA)] + list(livers(DATA, "lung"))


def known_rows(count, first_fix):
    """The first minute, and every 50th row from `first_fix`; none of those if that is -1."""
    row = np.arange(count)
    return (row < TRUTH_ROWS) | (row % FIX_ROWS == first_fix)


def tracked(time_s, surrogate, target_mm, known):
    return track(Signal(time_s, surrogate), Signal(time_s[known], target_mm[known]))


def lagged(surrogate):
    standard = (surrogate - surrogate[:TRUTH_ROWS].mean()) / surrogate[:TRUTH_ROWS].std()
    row = np.arange(len(surrogate))
    return np.column_stack([np.ones(len(row)), *(standard[np.maximum(row - lag, 0)] for lag in (0, 1, 3, 5))])


def least_squares(time_s, surrogate, target_mm, known):
    """On four lags of the first minute. Its offset follows each later fix by half."""
    lags = lagged(surrogate)
    position_mm = lags @ np.linalg.lstsq(lags[5:TRUTH_ROWS], target_mm[5:TRUTH_ROWS])[0]
    for fix in TRUTH_ROWS + np.flatnonzero(known[TRUTH_ROWS:]):
        position_mm[fix + 1 :] += (target_mm[fix] - position_mm[fix]) / 2
    return position_mm, None


def kalman(time_s, surrogate, target_mm, known, offset_rate, gain_rate):
    """On four lags, with weights that walk at these rates: variances per second, over a fix's own."""
    lags, position_mm = lagged(surrogate), np.zeros_like(target_mm)
    weights, covariance = np.zeros((5, 3)), np.diag([1e4, 1e4, 10, 10, 10])
    walk, fixes = np.diag([offset_rate, *[gain_rate] * 4]), np.flatnonzero(known)
    for previous, fix, end in zip([0, *fixes], fixes, [*fixes[1:], len(lags)], strict=False):
        covariance = covariance + walk * (time_s[fix] - time_s[previous])
        spread = covariance @ lags[fix]
        gain = spread / (1 + spread @ lags[fix])
        weights = weights + np.outer(gain, target_mm[fix] - lags[fix] @ weights)
        covariance = covariance - np.outer(gain, spread)
        position_mm[fix + 1 : end + 1] = lags[fix + 1 : end + 1] @ weights
    return position_mm, None


def organ_score(group, record, first_fix, method=tracked, rows=slice(TRUTH_ROWS, None)):
    position_mm, radius_mm = method(*record, known_rows(len(record[0]), first_fix))
    errors_mm = np.linalg.norm(position_mm - record[2], axis=1)[rows]
    return score(group, errors_mm, None if radius_mm is None else radius_mm[rows])


def organ_scores(method=tracked, first_fixes=FIRST_FIXES):
    return [organ_score(*patient, first_fix, method) for patient in patients() for first_fix in first_fixes]


def organ_tasks(scores_of):
    fixes = scores_of(FIRST_FIXES)
    return {FIXES: fixes, LIVERS: [each for each in fixes if "liver" in each.group], NO_FIX: scores_of([-1])}


def slipped_scores(sizes):
    """With no fix, from 12 s to two minutes after the sensor slips by these shares of a breath."""
    cases = itertools.product(patients()[:6], sizes, (-1, 1), SLIP_ROWS)
    for (group, (time_s, surrogate, target_mm)), size, sign, row in cases:
        breath = np.ptp(np.quantile(surrogate[:TRUTH_ROWS], [0.05, 0.95]))
        slipped = surrogate + sign * size * breath * (np.arange(len(time_s)) >= row)
        yield organ_score(group, (time_s, slipped, target_mm), -1, rows=slice(row + 60, row + 600))


def chosen_on_others(candidates):
    """Each group's scores from the candidate that does best on the other groups."""
    groups = list(dict.fromkeys(each.group for each in candidates[0]))
    losses = np.log([by_group(scores, "rmse_mm") for scores in candidates])
    best = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
    return [candidates[best[groups.index(each.group)]][index] for index, each in enumerate(candidates[0])]


def markers(data):
    """By name: the three markers side by side, without the last row, as the published protocol has it."""
    paths = sorted((data / "breathing/extmarker").glob("*.csv"))
    for first in range(0, len(paths), 3):
        tables = [read_table(path) for path in paths[first : first + 3]]
        yield paths[first].name[:12], np.hstack([table.numbers(["x", "y", "z"])[:-1] for table in tables])


@functools.cache
def forecast_tasks():
    """Each has its rows ahead, and records as group, rate and positions. A day's markers count as one."""
    skin = [(name[:8], 10, positions_mm) for name, positions_mm in markers(DATA)]
    return {
        **{f"Skin markers, {rows / 10} s ahead": (rows, skin) for rows in (2, 5, 10)},
        "Patients' surrogates, 0.4 s ahead": (
            2,
            [(group, 5, each[1][:, None]) for group, each in patients()],
        ),
        "Tumours, 0.4 s ahead": (2, [(group, 5, each[2]) for group, each in patients()]),
    }


def forecast(positions_mm, rate_hz, rows):
    time_s = np.arange(len(positions_mm)) / rate_hz
    return Forecaster(positions_mm.shape[1], rows / rate_hz).run(time_s, np.ascontiguousarray(positions_mm))


def ridge_and_past_breaths(positions_mm, rate_hz, rows):
    """Half a ridge filter on 4 s of lags, refitted each second to the last minute, and half what followed the
    ten moments most like the last second."""
    row = np.arange(len(positions_mm))
    lags = np.stack([positions_mm - positions_mm[np.maximum(row - k, 0)] for k in range(1, 4 * rate_hz)], 2)
    moved_mm, ahead_mm = positions_mm[rows:] - positions_mm[:-rows], positions_mm.copy()
    keys = lags[:, :, :rate_hz].reshape(len(row), -1)
    for start in range(59 * rate_hz, len(row), rate_hz):
        now, known = slice(start, start + rate_hz), start - rows + 1
        minute = slice(max(known - 60 * rate_hz, 0), known)
        inputs = lags[minute].reshape(-1, lags.shape[2])
        normal = inputs.T @ inputs + 3 * np.eye(lags.shape[2])
        filtered_mm = lags[now] @ np.linalg.solve(normal, inputs.T @ moved_mm[minute].ravel())
        distances = np.sum(keys[:known] ** 2, axis=1) - 2 * keys[now] @ keys[:known].T
        ahead_mm[now] += (filtered_mm + moved_mm[distances.argpartition(10)[:, :10]].mean(axis=1)) / 2
    return ahead_mm, None


def forecast_score(group, rate_hz, positions_mm, rows, method=forecast):
    """From 60 s on. Three markers' joint error and radius are given per marker."""
    ahead_mm, radius_mm = method(positions_mm, rate_hz, rows)
    made, per_marker = slice(60 * rate_hz - rows, -rows), np.sqrt(np.ceil(positions_mm.shape[1] / 3))
    errors_mm = np.linalg.norm(ahead_mm[made] - positions_mm[60 * rate_hz :], axis=1)
    return score(group, errors_mm / per_marker, None if radius_mm is None else radius_mm[made] / per_marker)


def forecast_scores(task, method=forecast):
    rows, records = forecast_tasks()[task]
    return [forecast_score(*record, rows, method) for record in records]


def trocar():
    return {
        **organ_tasks(functools.partial(organ_scores, tracked)),
        SLIPPED: list(slipped_scores([0.25, 0.4])),
        **{task: forecast_scores(task) for task in forecast_tasks()},
    }


def baselines():
    filters = [
        functools.partial(kalman, offset_rate=offset_rate, gain_rate=gain_rate)
        for offset_rate, gain_rate in itertools.product((0.01, 0.03, 0.1), (0.0003, 0.003))
    ]
    tuned = organ_tasks(lambda fixes: chosen_on_others([organ_scores(each, fixes) for each in filters]))
    plain = organ_tasks(functools.partial(organ_scores, least_squares))
    return {task: {"least squares": plain[task], "Kalman regression": tuned[task]} for task in plain} | {
        task: {"ridge blended with past breaths": forecast_scores(task, ridge_and_past_breaths)}
        for task in forecast_tasks()
    }


def print_choices():
    """How much the settings owe to the patients on whom they are scored."""

    def report(task, settings, scores_of):
        candidates = []
        for setting in settings:
            with mock.patch.multiple(setting.pop("module"), **setting):
                candidates.append(scores_of())
        chosen = chosen_on_others(candidates)
        print(f"{task}, settings chosen without the scored group: {summary(chosen)}")
        print(f"  RMSE less that of the shipped settings: {paired(chosen, scores_of(), 'rmse_mm')}")

    def scaled(lasting, wandering):
        return tuple(
            t._replace(variance=t.variance * (wandering if t.memory_s < np.inf else lasting)) for t in TERMS
        )

    scales = itertools.product((1 / 3, 1, 3), (1 / 2, 1, 2))
    report(FIXES, [{"module": f"{MODEL}.terms", "TERMS": scaled(*each)} for each in scales], organ_scores)
    task, choices = "Skin markers, 0.5 s ahead", itertools.product((16, 32, 64), (1.0, 1.25, 1.5))
    settings = [{"module": FORECASTER, "_ANALOGUES": count, "_RECENCY": power} for count, power in choices]
    report(task, settings, lambda: forecast_scores(task))


def calibrated(time_s, surrogate, target_mm):
    return fit(*(Signal(time_s[:TRUTH_ROWS], values[:TRUTH_ROWS]) for values in (surrogate, target_mm)))


def open_misses_mm(calibration, time_s, surrogate, target_mm, fix_rows):
    """How far the target was from the aim on each row on which the live guide opened its gate."""
    guide, misses_mm = build_guide(calibration, {}), []
    for row, now in enumerate(time_s):
        sample = Sample("surrogate", now, surrogate[row : row + 1])
        new = {"surrogate": [sample], "fix": [Sample("fix", now, target_mm[row])] * (row in fix_rows)}
        shown = guide.step(now, Inputs(State.ENABLED, new, {"surrogate": sample})).readings
        if shown["gate"]:
            misses_mm.append(np.linalg.norm(target_mm[row] - shown["aim_mm"]))
    return np.array(misses_mm)


def print_gates(records):
    """The first digits of a record's name appear to be its patient."""
    calibrations = {name: calibrated(*record) for name, record in records.items()}
    others = [(a, b) for a, b in itertools.permutations(records, 2) if a[:2] == b[:2]]
    for label, pairs, first_row in (
        ("its own", zip(records, records, strict=True), TRUTH_ROWS),
        ("another day's", others, 0),
    ):
        runs = [(calibrations[a], *(part[first_row:] for part in records[b])) for a, b in pairs]
        for shift_mm, fix_rows in itertools.product((0, 8), (range(0), range(0, 10**4, FIX_ROWS))):
            misses_mm = np.concatenate(
                [
                    open_misses_mm(*run, target_mm + np.array([shift_mm, 0, 0]), fix_rows)
                    for *run, target_mm in runs
                ]
            )
            print(
                f"gate, {label} calibration, {shift_mm} mm over, {'fixes' if fix_rows else 'no fix'}: "
                f"{np.sum(misses_mm > 5)} of {len(misses_mm)} open samples are over 5 mm out"
            )


def mri_error_mm(path):
    """MAE on liver samples 144 to 215, with clocks and model from samples 6 to 143. NaN if not alignable."""
    marker_table, liver_table = read_table(f"{path}:M1,M2@10Hz"), read_table(f"{path}:si@1Hz")
    surrogate = Signal(marker_table.time_s(), 0.2 * marker_table.numbers(marker_table.select("M1,M2")))
    liver = Signal(liver_table.time_s(), 1.5 * liver_table.numbers(["si"]))
    training = liver.rows(slice(6, 144))
    try:
        clock = align(surrogate.before(144.0), training)
    except NotAlignableError:
        return np.nan
    estimate = track(surrogate, Signal(clock.on_a(training.time_s), training.values))
    at_liver_mm = Signal(surrogate.time_s, estimate.position_mm).at(clock.on_a(liver.time_s[144:]))
    return np.abs(at_liver_mm - liver.values[144:]).mean()


if __name__ == "__main__":
    print_choices()
    for size in (0.15, 0.25, 0.4, 0.6):
        print(f"Liver, no fix, slipped by {size} of a breath: {summary(list(slipped_scores([size])))}")
    print_gates(dict(livers(DATA)))
    errors_mm = [mri_error_mm(path) for path in sorted((DATA / "breathing/rofl-liver-mri").glob("*.mat"))]
    print(f"MRI liver: MAE {np.nanmean(errors_mm):.2f} mm, by record {np.round(errors_mm, 2)}")
