"""`tendon` for left_out.py: dVRK runs' models on the other runs, and a continuum robot's on later patterns.

Run by itself, it holds the error that `fit` prints against those.
"""

import functools
import itertools
import pkgutil
import re
from dataclasses import replace

import numpy as np
from left_out import score
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import DATA

from trocar.formats.tables import read_table
from trocar.procedures import tendon

TOOL = tendon.load_tool("dvrk-psm")
RUNS = sorted(path.stem for path in (DATA / "tendon" / "dvrk-hwang2020").glob("*.csv"))
# A run of each kind that moves every joint.
SOURCES = ["pick_place", "random_waypoints", "teleop_random", "teleop_peg_transfer"]
SOURCES += ["sweep_all_joints", "verify_uncompensated"]
PAIRS = [(source, run) for source in SOURCES for run in RUNS if run != source]
SOUND_ROWS, SCORED_ROWS = {"random_waypoints": 4200}, 1000
# Each of these models is of the patterns before this one, and is scored on it and on every later one.
FIRST_UNSEEN = ["pair12_same", "pair13_same", "pair23_same", "all3_same"]
FROZEN, ADAPTED, FIRST = "dVRK, frozen", "dVRK, a tip every tenth row", "dVRK, its first five tips"
CONTINUUM = "Continuum robot, other patterns"

_IN = "trocar.models.tendon."
_OF_DVRK_FITS = {
    "the-test-of-a-lag": {_IN + "holding_out._LAG_SHARE": np.inf},
    "mixes": {_IN + "learning._best_mixes": lambda history, learned: []},
}
_OF_CONTINUUM_FITS = {"knees": {_IN + "learning._KNEES": []}}
_OF_FITS = {
    "the-network": {_IN + "learning._NETWORK_SHARES": (0.0,)},
    "the-posterior": {_IN + "doubt._WORTH": 1e9},
    "landmarks": {_IN + "fitting.visited": lambda *_: None},
    "the-shift": {_IN + "doubt._SHIFT_REACH": 0.0},
}
RULES = {
    "first-slack": {_IN + "corrections._FIRST_SLACK": 0.0},
    "proof": {_IN + "corrections._LEAST_PROOF": -np.inf},
    "tuning": {_IN + "corrections.RecursiveLearner._tune": lambda *_: None},
    **_OF_DVRK_FITS,
    **_OF_CONTINUUM_FITS,
    **_OF_FITS,
}


@functools.cache
def dvrk(run):
    """The log, and the joints that the camera measured."""
    table, rows = read_table(DATA / "tendon" / "dvrk-hwang2020" / f"{run}.csv"), slice(SOUND_ROWS.get(run))
    units = ["mm" if slides else "rad" for slides in TOOL.slides]
    joints = [table.numbers([name], unit) for name, unit in zip(table.select("meas_*"), units, strict=True)]
    return tendon.log_to_fit(table, "cmd_*", "tip_*", TOOL).rows(rows), np.hstack(joints)[rows]


@functools.cache
def continuum():
    """The log, and each row's pattern, whichever way it bends."""
    table = read_table(DATA / "tendon" / "tdcr-opencr" / "ftdcr_v4.csv")
    patterns = [re.sub(r"rep1_|_dir\d+|_hold", "", label) for label in table.text("pattern_label")]
    return tendon.log_to_fit(table), patterns


def _in_force(rules):
    found = (target.rpartition(".") for rule in rules.values() for target in rule)
    return repr([getattr(pkgutil.resolve_name(owner), name) for owner, _, name in found])


@functools.cache
def _fitted(source, rules_in_force):
    """Fits are dear, so they are kept until a rule that bears on them changes."""
    if source in SOURCES:
        return tendon.fit(dvrk(source)[0], TOOL)
    log, patterns = continuum()
    return tendon.fit(log.rows(slice(patterns.index(source))))


def fitted(source):
    return _fitted(source, _in_force(_OF_FITS | (_OF_DVRK_FITS if source in SOURCES else _OF_CONTINUUM_FITS)))


def every_tenth(tips_mm):
    return np.where(np.arange(len(tips_mm))[:, None] % 10, np.nan, tips_mm)


def dvrk_score(run, tips_mm, radius95_mm=None, rows=SCORED_ROWS):
    errors_mm = np.linalg.norm(tips_mm[:rows] - dvrk(run)[0].tips_mm[:rows], axis=1)
    return score(run, errors_mm, None if radius95_mm is None else radius95_mm[:rows])


def pattern_scores(first, tips_mm, radius95_mm=None):
    log, patterns = continuum()
    errors_mm = np.linalg.norm(tips_mm - log.tips_mm, axis=1)
    return [
        score(pattern, np.where(np.equal(patterns, pattern), errors_mm, np.nan), radius95_mm)
        for pattern in dict.fromkeys(patterns[patterns.index(first) :])
    ]


def trocar():
    scores = {FROZEN: [], ADAPTED: [], FIRST: [], CONTINUUM: []}
    for source, run in PAIRS:
        model, log = fitted(source).model, dvrk(run)[0].rows(slice(SCORED_ROWS))
        scores[FROZEN].append(dvrk_score(run, *tendon.predict(model, log)[:2]))
        adapted = tendon.predict(model, replace(log, tips_mm=every_tenth(log.tips_mm)), "recursive")[:2]
        scores[ADAPTED].append(dvrk_score(run, *adapted))
        scores[FIRST].append(dvrk_score(run, *adapted, rows=50))
    for first in FIRST_UNSEEN:
        scores[CONTINUUM] += pattern_scores(first, *tendon.predict(fitted(first).model, continuum()[0])[:2])
    return scores


@functools.cache
def backlash_features(run):
    """The commands, and each less its play at five widths, as in the data's own baselines."""
    motors = dvrk(run)[0].motors
    widths = np.outer([0.02, 0.05, 0.1, 0.2, 0.4], [0.1, 0.1, 10, 1, 1, 1])
    plays = itertools.accumulate(
        motors[1:], lambda play, at: play.clip(at - widths, at + widths), initial=motors[0] + 0 * widths
    )
    return np.hstack([motors, (motors[:, None] - np.array(list(plays))).reshape(len(motors), -1)])


@functools.cache
def ridge(source):
    """It learns from all six measured joints, where trocar has the tip alone."""
    log, joints = dvrk(source)
    seen = np.isfinite(joints).all(axis=1)
    made = make_pipeline(StandardScaler(), Ridge(alpha=10.0))
    return made.fit(backlash_features(source)[seen], (joints - log.motors)[seen])


def kalman(design, errors_mm, prior_mm, drift_mm):
    """Corrections to the tip, each from earlier rows: `design` times weights that walk at random."""
    weights, corrections_mm = np.zeros(design.shape[2]), np.zeros(errors_mm.shape)
    covariance = prior_mm**2 * np.eye(len(weights))
    seen = np.flatnonzero(np.isfinite(errors_mm[:, 0]))
    for row, following in zip(seen, [*seen[1:], len(design)], strict=True):
        gain = np.linalg.solve(
            design[row] @ covariance @ design[row].T + np.eye(3), design[row] @ covariance
        ).T
        weights = weights + gain @ (errors_mm[row] - design[row] @ weights)
        covariance += drift_mm**2 * np.eye(len(weights)) - gain @ design[row] @ covariance
        corrections_mm[row + 1 : following + 1] = design[row + 1 : following + 1] @ weights
    return corrections_mm


def baselines():
    frozen, filtered = [], {}
    for source, run in PAIRS:
        log, features = dvrk(run)[0].rows(slice(SCORED_ROWS)), backlash_features(run)[:SCORED_ROWS]
        poses, jacobians = TOOL.along(log.motors + ridge(source).predict(features))
        tips_mm, jacobians = poses[:, :3, 3], jacobians[:, :3]
        frozen.append(dvrk_score(run, tips_mm))
        scaled = np.column_stack([np.ones(len(features)), 0.2 * ridge(source)[0].transform(features)])
        designs = {
            "joint offsets": jacobians / np.sqrt(np.mean(np.sum(jacobians**2, axis=1), axis=0)),
            "backlash features": np.einsum("ij,rf->rijf", np.eye(3), scaled).reshape(len(scaled), 3, -1),
        }
        for name, prior_mm, drift_mm in itertools.product(designs, (0.7, 2.0), (0.05, 0.3)):
            found = tips_mm + kalman(designs[name], every_tenth(log.tips_mm) - tips_mm, prior_mm, drift_mm)
            filtered.setdefault((name, prior_mm, drift_mm), []).append((run, found))
    # The filter gets whichever of its settings do best on these very runs.
    best = min(filtered, key=lambda key: np.mean([dvrk_score(*each).mean_mm for each in filtered[key]]))
    name, (log, patterns), by_mlp = f"Kalman filter on {best[0]}", continuum(), []
    for first in FIRST_UNSEEN:
        mlp = make_pipeline(
            StandardScaler(),
            MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=500, tol=1e-5, random_state=0),
        )
        seen, centre, size = log.rows(slice(patterns.index(first))), log.tips_mm[0], log.tips_mm.std()
        mlp.fit(seen.motors, (seen.tips_mm - centre) / size)
        by_mlp += pattern_scores(first, centre + size * mlp.predict(log.motors))
    return {
        FROZEN: {"ridge on backlash features": frozen},
        ADAPTED: {name: [dvrk_score(*each) for each in filtered[best]]},
        FIRST: {name: [dvrk_score(*each, rows=50) for each in filtered[best]]},
        CONTINUUM: {"MLP 64-64": by_mlp},
    }


def printed_errors():
    """The error that `fit` prints for the next run, beside the one that was found."""
    scores = trocar()
    found = {source: [] for source in SOURCES}
    for (source, _), each in zip(PAIRS, scores[FROZEN], strict=True):
        found[source].append(each.rmse_mm)
    for first in FIRST_UNSEEN:
        tips_mm = tendon.predict(fitted(first).model, continuum()[0]).tips_mm
        found[first] = [each.rmse_mm for each in pattern_scores(first, tips_mm)]
    for source, rmse_mm in found.items():
        printed = fitted(source).calibration.held_out
        print(
            f"{source}: held out {printed['rmse_mm']:.2f} mm, printed for the next run "
            f"{printed['next_run_rmse_mm']:.2f}, found {np.mean(rmse_mm):.2f}"
        )


if __name__ == "__main__":
    printed_errors()
