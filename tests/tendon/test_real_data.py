"""Real cable-driven robots, with default settings. `pytest -s` prints the figures."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

from trocar.formats.tables import read_table
from trocar.procedures import tendon
from trocar.procedures.tendon import Verdict

FIRST_BAD_ROW = 4227


def fitted(log, tool="dvrk-psm"):
    return tendon.Model.from_calibration(tendon.fit(log, tool and tendon.load_tool(tool)).calibration)


def every_tenth(log):
    return replace(log, tips_mm=np.where(np.arange(len(log.motors))[:, None] % 10, np.nan, log.tips_mm))


def score(name, predicted, log, rows=slice(None)):
    """The mean error, the RMS error and the share within the radius."""
    measured = np.isfinite(log.tips_mm[rows, 0])
    errors = np.linalg.norm(predicted.tips_mm - log.tips_mm, axis=1)[rows][measured]
    found = (
        errors.mean(),
        np.sqrt(np.mean(errors**2)),
        np.mean(errors <= predicted.radius95_mm[rows][measured]),
    )
    radius_mm = np.median(predicted.radius95_mm[rows][measured])
    print("{}: mean {:.3f} mm, RMSE {:.3f} mm, {:.1%} within {:.2f} mm".format(name, *found, radius_mm))
    return found


@pytest.fixture(scope="module")
def model_of(dvrk):
    return functools.cache(lambda name: fitted(dvrk(name)))


@pytest.mark.parametrize(
    ("run", "tool", "limit_mm"),
    [
        ("pick_place", "dvrk-psm", 0.6),
        ("teleop_peg_transfer", "dvrk-psm", 0.75),
        ("teleop_random", "dvrk-psm", 1.05),
        ("teleop_random", None, 1.17),
    ],
)
def test_the_last_fifth_of_a_dvrk_run(dvrk, run, tool, limit_mm):
    log = dvrk(run)
    split = int(0.8 * len(log.motors))
    model, last = fitted(log.rows(slice(split)), tool), slice(split, None)
    mean_mm, _, coverage = score(f"{run}, tool {tool}", tendon.predict(model, log), log, last)
    assert mean_mm < limit_mm
    # Commands cannot show that this is the calibration's own run, so only measured tips narrow the radius.
    assert coverage > 0.9
    assert (
        0.9 < score("  adapted", tendon.predict(model, every_tenth(log), "recursive"), log, last)[2] < 0.995
    )


def test_the_continuum_robot_with_no_tool_named(data):
    table = read_table(data / "tendon" / "tdcr-opencr" / "ftdcr_v4.csv")
    log, split = tendon.log_to_fit(table, None, None), table.text("split").index("val")
    model = fitted(log.rows(slice(split)), None)
    predicted = tendon.predict(model, log)
    _, rmse_mm, coverage = score("continuum", predicted, log, slice(split, None))
    assert rmse_mm < 8.0
    assert coverage > 0.9
    # With so few rows, one decides whether the coverage is 100%, so the radius is bounded instead.
    assert np.median(predicted.radius95_mm[split:]) < 1.9 * rmse_mm


@pytest.mark.parametrize(("run", "limit_mm"), [("teleop_peg_transfer", 1.0), ("teleop_random", 1.3)])
def test_adapting_to_another_run_from_every_tenth_tip(dvrk, model_of, run, limit_mm):
    model, log = model_of("pick_place"), dvrk(run)
    assert score(f"{run}, frozen", tendon.predict(model, log), log)[2] > 0.9
    mean_mm, _, coverage = score(f"{run}, adapted", tendon.predict(model, every_tenth(log), "recursive"), log)
    assert mean_mm < limit_mm
    assert 0.92 < coverage < 0.98


@pytest.mark.parametrize(
    ("source", "run"),
    [
        ("pick_place", "verify_uncompensated"),  # The same motion on another day, with every tip shifted.
        ("sweep_wrist_pitch_only", "pick_place"),  # Five motors that the calibration never moved.
    ],
)
def test_the_frozen_radius_fits_the_errors_of_another_run(dvrk, model_of, source, run):
    log = dvrk(run)
    predicted = tendon.predict(model_of(source), log)
    _, rmse_mm, coverage = score(f"{source} on {run}", predicted, log)
    assert coverage > 0.92
    assert predicted.radius95_mm.mean() < 2.5 * rmse_mm


def test_the_radius_does_not_recognise_the_log_that_it_was_fitted_to(dvrk, model_of):
    model, log = model_of("pick_place"), dvrk("pick_place")
    nudged = log.motors.copy()
    nudged[0, 0] += 1e-6
    own, other = (tendon.predict(model, each).radius95_mm for each in (log, replace(log, motors=nudged)))
    np.testing.assert_allclose(other, own, rtol=1e-3)


def test_adapting_is_no_worse_than_frozen_between_any_of_the_short_runs(dvrk, model_of):
    runs = [
        "pick_place",
        "verify_uncompensated",
        "verify_rnn_forward",
        "verify_rnn_inverse",
        "verify_linear_inverse",
        "sweep_all_joints",
        "sweep_wrist_only",
    ]
    for source, run in itertools.permutations(runs, 2):
        model, log = model_of(source), dvrk(run)
        adapted = score(f"{source} on {run}", tendon.predict(model, every_tenth(log), "recursive"), log)[0]
        assert adapted <= score("  frozen", tendon.predict(model, log), log)[0] + 1e-9


def test_the_failed_tracker_is_flagged_at_once_and_harms_nothing(dvrk, model_of):
    model, log = model_of("pick_place"), dvrk("random_waypoints")
    predicted = tendon.predict(model, log, "recursive")
    assert predicted.verdicts[FIRST_BAD_ROW : FIRST_BAD_ROW + 3] == [
        Verdict.OUTLIER,
        Verdict.STUCK,
        Verdict.STUCK,
    ]
    assert not {Verdict.STUCK, Verdict.ERRATIC} & set(predicted.verdicts[:FIRST_BAD_ROW])
    # Afterwards the model is asked about the rows before the failure, with no tips to learn from.
    before = slice(FIRST_BAD_ROW - 300, FIRST_BAD_ROW)
    errors_mm = []
    end = len(log.motors)
    for tips_until in (FIRST_BAD_ROW, end):
        motors = np.vstack([log.motors[:end], log.motors[before]])
        tips = np.vstack([log.tips_mm[:tips_until], np.full((len(motors) - tips_until, 3), np.nan)])
        again = tendon.predict(model, tendon.Log(motors, tips), "recursive").tips_mm[-300:]
        errors_mm.append(np.nanmean(np.linalg.norm(again - log.tips_mm[before], axis=1)))
    print("without and with the failure: {:.3f} and {:.3f} mm".format(*errors_mm))
    assert errors_mm[1] < 1.05 * errors_mm[0]


def test_fit_leaves_out_the_failed_trackers_rows(dvrk):
    log = dvrk("random_waypoints").rows(slice(3000, None))
    found = tendon.fit(log, tendon.load_tool("dvrk-psm"))
    assert np.count_nonzero(found.outliers[FIRST_BAD_ROW - 3000 :]) >= 80
    assert np.count_nonzero(found.outliers[: FIRST_BAD_ROW - 3000]) <= 3
    assert found.calibration.held_out["mean_mm"] < 2.5
