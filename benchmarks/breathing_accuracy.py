"""Breathing accuracy on real recordings, beside simple baselines. The tests check the same figures."""

import itertools

import numpy as np

from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.estimation.alignment import NotAlignableError, align
from trocar.formats.tables import read_table
from trocar.procedures import build_guide
from trocar.procedures.breathing import Forecaster, Signal, fit, track

TUNED_LIVERS = ("091", "093", "112")
TUNED_MARKERS = ("201205101519", "201205101522", "201205111057")
TRUTH_ROWS, FIX_ROWS = 300, 50
SLIP_ROWS = (640, 1010)


def livers(data, organ="liver"):
    """By name: time, surrogate and target."""
    for surrogate_path in sorted((data / "breathing/interact-liver-lung" / organ).glob("*_resp.txt")):
        surrogate, target = np.loadtxt(surrogate_path), np.loadtxt(str(surrogate_path).replace("_resp", ""))
        rows = min(len(surrogate), len(target))
        yield surrogate_path.name[-12:-9], (surrogate[:rows, 0], surrogate[:rows, 1], target[:rows, 1:4])


def liver_scores(time_s, surrogate, target_mm, first_fix):
    """RMSE, coverage, mean radius and the baseline's RMSE, with a fix on every 50th row from `first_fix`."""
    row = np.arange(len(time_s))
    is_fix = (row >= TRUTH_ROWS) & (row % FIX_ROWS == first_fix)
    known = np.where(((row < TRUTH_ROWS) | is_fix)[:, None], target_mm, np.nan)
    position_mm, radius_mm = track(Signal(time_s, surrogate), Signal(time_s, known))
    errors_mm = np.linalg.norm(position_mm - target_mm, axis=1)[TRUTH_ROWS:]

    lags = np.column_stack([np.ones(len(row)), *(np.roll(surrogate, lag) for lag in (0, 1, 3, 5))])
    missed_mm = target_mm - lags @ np.linalg.lstsq(lags[5:TRUTH_ROWS], target_mm[5:TRUTH_ROWS])[0]
    for fix in np.flatnonzero(is_fix):
        missed_mm[fix + 1 :] -= missed_mm[fix] / 2
    baseline_mm = np.linalg.norm(missed_mm[TRUTH_ROWS:], axis=1)
    radius_mm = radius_mm[TRUTH_ROWS:]
    return rms(errors_mm), np.mean(errors_mm <= radius_mm), radius_mm.mean(), rms(baseline_mm)


def slipped_share_inside(time_s, surrogate, target_mm, breaths, row):
    """With no fix, from 12 s to two minutes after the sensor slips by this share of a breath at `row`."""
    rows = np.arange(len(time_s))
    slip = breaths * np.ptp(np.quantile(surrogate[:TRUTH_ROWS], [0.05, 0.95])) * (rows >= row)
    known = np.where((rows < TRUTH_ROWS)[:, None], target_mm, np.nan)
    position_mm, radius_mm = track(Signal(time_s, surrogate + slip), Signal(time_s, known))
    return np.mean((np.linalg.norm(position_mm - target_mm, axis=1) <= radius_mm)[row + 60 : row + 600])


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


def markers(data):
    """By name: the three markers side by side, without the last row, as the published protocol has it."""
    paths = sorted((data / "breathing/extmarker").glob("*.csv"))
    for first in range(0, len(paths), 3):
        tables = [read_table(path) for path in paths[first : first + 3]]
        yield paths[first].name[:12], np.hstack([table.numbers(["x", "y", "z"])[:-1] for table in tables])


def forecast_scores(positions_mm, steps):
    """Each marker's 3D RMSE from 60 s on, and the radius's coverage."""
    time_s = np.arange(len(positions_mm)) / 10
    ahead_mm, radius_mm = Forecaster(9, steps / 10).run(time_s, positions_mm)
    errors_mm = np.linalg.norm(ahead_mm[600 - steps : -steps] - positions_mm[600:], axis=1)
    return rms(errors_mm) / np.sqrt(3), np.mean(errors_mm <= radius_mm[600 - steps : -steps])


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


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def main(data):
    records = dict(livers(data))
    unseen = np.array([name not in TUNED_LIVERS for name in records])
    for label, first_fixes in (
        ("fixes from 60 s", [0]),
        ("fixes, mean of 50 timings", range(50)),
        ("no fix", [-1]),
    ):
        scores = np.array([[liver_scores(*record, at) for record in records.values()] for at in first_fixes])
        for part, keep in (("all six", np.ones(6, bool)), ("three held out", unseen)):
            rmse, inside, radius, baseline = scores[:, keep].mean(axis=(0, 1))
            print(
                f"liver, {label}, {part}: RMSE {rmse:.2f} mm (baseline {baseline:.2f}), "
                f"inside {inside:.1%} (worst record {scores[:, keep, 1].mean(axis=0).min():.1%}), "
                f"radius {radius / rmse:.2f}x RMSE"
            )
    for breaths in (0.15, 0.25, 0.4, 0.6):
        cases = itertools.product(records.values(), (-breaths, breaths), SLIP_ROWS)
        inside = np.mean([slipped_share_inside(*record, *slip) for record, *slip in cases])
        print(f"liver, no fix, sensor slipped by {breaths} of a breath: inside {inside:.1%}")
    print_gates(records)
    for label, first_fix in (("fixes from 60 s", 0), ("no fix", -1)):
        inside = np.array([liver_scores(*record, first_fix)[1] for _, record in livers(data, "lung")])
        print(f"lung, {label}: inside {inside.mean():.1%} (worst record {inside.min():.1%})")
    records = dict(markers(data))
    unseen = np.array([name not in TUNED_MARKERS for name in records])
    for steps in (2, 5, 10):
        scores = np.array([forecast_scores(record, steps) for record in records.values()])
        print(
            f"markers, {steps / 10} s ahead: RMSE {scores[:, 0].mean():.3f} mm, "
            f"inside {scores[:, 1].mean():.1%}; three held out {scores[unseen, 0].mean():.3f} mm"
        )
    errors_mm = [mri_error_mm(path) for path in sorted((data / "breathing/rofl-liver-mri").glob("*.mat"))]
    print(f"MRI liver: MAE {np.nanmean(errors_mm):.2f} mm, by record {np.round(errors_mm, 2)}")


if __name__ == "__main__":
    from timing import DATA

    main(DATA)
