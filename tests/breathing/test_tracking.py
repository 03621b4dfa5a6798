import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.models.respiration.surrogates import Conditioner
from trocar.phantoms.breathing.bench import Bench, Setup
from trocar.phantoms.breathing.needle import compliance
from trocar.procedures.breathing import Signal, SurrogateKind, Tracker, fit, track
from trocar.procedures.breathing.needle import needle_path
from trocar.studies.experiments.breathing import trial

QUATERNION = SurrogateKind.QUATERNION


def minute(recorded):
    return Signal(recorded.time_s, recorded.tracker_mm).before(60)


def late_errors_mm(estimate, true_mm, start):
    return np.linalg.norm(estimate.position_mm - true_mm, axis=1)[start:]


@pytest.mark.parametrize(
    ("model", "latency_s"), [("adaptive", 0), ("adaptive", 0.3), ("linear", 0), ("rakeld", 0)]
)
@pytest.mark.parametrize("row", [160, 599, 612, 900])
def test_changing_later_rows_changes_no_earlier_output(bellows, model, latency_s, row):
    columns, true_mm = bellows
    time_s, belt = columns["time_s"], columns["belt"]
    known_mm = np.where(((time_s < 60) | (np.arange(1200) % 100 == 0))[:, None], true_mm, np.nan)
    first = track(Signal(time_s, belt), Signal(time_s, known_mm), model=model, latency_s=latency_s)
    other_belt, other_mm = belt.copy(), known_mm.copy()
    other_belt[row + 1 :] *= 3
    other_mm[row:] = true_mm[row:] + 50  # A row's own target is hidden from it too.
    other_mm[row + 40 :] = np.nan
    second = track(Signal(time_s, other_belt), Signal(time_s, other_mm), model=model, latency_s=latency_s)
    for before, after in zip(first, second, strict=True):
        np.testing.assert_array_equal(before[: row + 1], after[: row + 1])
    assert not np.allclose(first.position_mm[-1], second.position_mm[-1])


@pytest.mark.parametrize(("kind", "field"), [(QUATERNION, "quaternion"), (SurrogateKind.IMU, "imu")])
def test_live_updates_equal_the_batch_and_follow_the_phantom(recorded, tmp_path, kind, field):
    surrogate = Signal(recorded.time_s, getattr(recorded, field))
    fit(surrogate, minute(recorded), kind=kind).save(tmp_path / "cal.json")
    calibration = Calibration.load(tmp_path / "cal.json", "breathing")
    later = surrogate.rows(slice(6000, 8000))
    fixes = Signal(recorded.time_s[6000:8000:501] + 0.004, recorded.tracker_mm[6000:8000:501])
    batch, tracker = track(later, fixes, calibration=calibration), Tracker(calibration)
    tracker.add_fixes(fixes)
    live = [tracker.update(*sample) for sample in zip(*later, strict=True)]
    live_mm = [np.full(3, np.nan) if each.value is None else each.value for each in live]
    np.testing.assert_allclose(live_mm, batch.position_mm, atol=1e-9)
    errors_mm = late_errors_mm(batch, recorded.true_mm[6000:8000], 300)
    assert np.nanmean(errors_mm) < 0.5
    assert np.isnan(errors_mm).mean() < 0.01


def test_hysteresis_is_learned_which_a_linear_model_cannot(bellows):
    columns, true_mm = bellows
    signals = Signal(columns["time_s"], columns["belt"]), Signal(columns["time_s"], true_mm).before(60)
    means_mm = [late_errors_mm(track(*signals, model=m), true_mm, 600).mean() for m in ("adaptive", "linear")]
    assert means_mm[0] < 0.15 < 0.8 < means_mm[1]


def test_latency_is_forecast_across(recorded):
    surrogate = Signal(recorded.time_s, recorded.quaternion)
    means_mm = [
        np.nanmean(np.linalg.norm(estimate.position_mm[6000:-40] - recorded.true_mm[6040:], axis=1))
        for estimate in (track(surrogate, minute(recorded), kind=QUATERNION, latency_s=s) for s in (0.4, 0))
    ]
    assert means_mm[0] < 0.45 * means_mm[1]


def test_one_wild_fix_does_little_harm_but_a_lasting_shift_is_learned(bellows):
    columns, true_mm = bellows
    time_s, surrogate = columns["time_s"], Signal(columns["time_s"], columns["belt"])
    known = ((time_s < 60) | (np.arange(1200) % 50 == 0))[:, None]
    wild_mm = np.where(known, true_mm, np.nan)
    wild_mm[700] += 200
    assert late_errors_mm(track(surrogate, Signal(time_s, wild_mm)), true_mm, 600).max() < 1.5
    shifted_mm = true_mm + 8.0 * (time_s > 68)[:, None]
    estimate = track(surrogate, Signal(time_s, np.where(known, shifted_mm, np.nan)))
    assert late_errors_mm(estimate, shifted_mm, 810).max() < 1.0


def test_the_radius_comes_to_hold_errors_with_a_heavy_tail():
    time_s, rng = np.arange(30_000) / 5, np.random.default_rng(0)
    breath = np.sin(1.4 * time_s)
    true_mm = (3 * breath + rng.laplace(size=30_000) * (rng.random(30_000) < 0.5))[:, None]
    known = (time_s < 60) | (np.arange(30_000) % 25 == 0)
    estimate = track(Signal(time_s, breath), Signal(time_s[known], true_mm[known]))
    inside = late_errors_mm(estimate, true_mm, 10_000) <= estimate.radius95_mm[10_000:]
    assert inside.mean() > 0.93


def test_a_million_updates_stay_sound():
    time_s = np.arange(1_000_000) / 10
    rng = np.random.default_rng(0)
    breath = np.sin(1.4 * time_s) * ((time_s < 20_000) | (time_s > 60_000))  # Hours with nothing to learn.
    true_mm = np.outer(breath, [1.0, 8.0, 3.0])
    noisy = Signal(time_s, true_mm + rng.normal(0, 0.1, true_mm.shape))
    estimate = track(Signal(time_s, breath + rng.normal(0, 0.003, len(breath))), noisy)
    assert np.isfinite(estimate.radius95_mm[-390_000:]).all()
    assert late_errors_mm(estimate, true_mm, -390_000).max() < 0.5
    assert estimate.radius95_mm[-1000:].mean() == pytest.approx(
        estimate.radius95_mm[50_000:51_000].mean(), rel=0.2
    )


def test_sign_flips_are_invisible_and_spikes_are_rejected():
    time_s = np.arange(1000) / 100
    turn = Rotation.from_rotvec(np.outer(0.05 * np.sin(1.5 * time_s), [1, 0.3, 0.5])) * Rotation.from_euler(
        "x", 2
    )
    clean = turn.as_quat(scalar_first=True)
    dirty = clean * np.random.default_rng(0).choice([-1, 1], (1000, 1))
    dirty[300, 1] -= 2
    dirty[500:502] = (0, 0, 1, 0)
    dirty[700] = 0
    first, second = (Conditioner(QUATERNION, 4, 0.01).run(time_s, rows) for rows in (clean, dirty))
    rejected = np.isnan(second[:, 0])
    assert np.flatnonzero(rejected).tolist() == [300, 500, 501, 700]
    np.testing.assert_allclose(second[~rejected], first[~rejected], atol=1e-5)
    np.testing.assert_allclose(first[:, :3], turn.apply([0, 0, 1], inverse=True), atol=1e-12)


def test_a_real_imu_gives_the_tilt_that_cameras_measured(data):
    with h5py.File(data / "breathing/broad-imu/02_undisturbed_slow_rotation_B.hdf5") as file:
        imu, optical, moving = (
            np.hstack([file["imu_acc"], file["imu_gyr"]]),
            file["opt_quat"][:],
            file["movement"][:],
        )
    up = Conditioner(SurrogateKind.IMU, 6, 0.0035).run(np.arange(len(imu)) * 0.0035, imu.astype(float))
    scored = moving & np.isfinite(optical[:, 0] + up[:, 0])
    true_up = Rotation.from_quat(optical[scored], scalar_first=True).apply([0, 0, 1], inverse=True)
    assert scored.sum() > 0.95 * moving.sum()
    assert np.degrees(np.sqrt(np.mean(np.sum((up[scored] - true_up) ** 2, axis=1)))) < 1.0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, s, y: (t[::-1], s, y), "does not advance"),
        (lambda t, s, y: (t, s * np.nan, y), "NaN"),
        (lambda t, s, y: (t, s * 0 + 3, y), "constant"),
        (lambda t, s, y: (t[:50], s[:50], y[:50]), "too short"),
        (lambda t, s, y: (t, s, y / 1000), "metres"),
    ],
)
@pytest.mark.parametrize("call", [fit, track])
def test_unusable_arrays_are_refused(bellows, call, spoil, message):
    time_s, belt, true_mm = spoil(bellows[0]["time_s"], bellows[0]["belt"], bellows[1])
    with pytest.raises(InputError, match=message):
        call(Signal(time_s, belt), Signal(time_s, true_mm))


def test_the_needle_path_of_a_3_4_5_triangle():
    path = needle_path([1, 1, 0], [1, 31, -40], 5.0)
    assert path["depth_mm"][:3] == pytest.approx((50, 45, 55))
    assert path["azimuth_rad"].value == pytest.approx(np.pi / 2)
    assert np.sin(path["elevation_rad"].value) == pytest.approx(0.8)
    assert np.sin(path["elevation_rad"].high95 - path["elevation_rad"].value) == pytest.approx(0.1)
    assert needle_path([0, 0, 0], [1, 0, -40], 5.0)["azimuth_rad"].value is None


def test_the_phantom_has_the_publication_s_motion_and_a_shallow_needle_sags():
    true_mm = Bench(Setup(), seed=1).advance(600).true_mm
    assert np.abs(np.diff(true_mm, axis=0)).mean(axis=0)[[0, 2]] * 100 == pytest.approx(
        [3.54, 1.11], rel=0.06
    )
    shallow, deep = (compliance(np.radians(60), depth_mm) for depth_mm in (40, 100))
    assert abs(shallow.rad_per_n) > 3 * abs(deep.rad_per_n)
    # A rigid needle that pivots at the skin would turn by about 1 / (two thirds of its inserted length).
    assert shallow.rad_per_mm == pytest.approx(1.5 / (40 / np.sin(np.radians(60))), rel=0.35)


def test_the_phantom_plays_a_measured_trace(bellows):
    trace = Signal(bellows[0]["time_s"], bellows[1] - bellows[1][0])
    bench = Bench(Setup(trace_mm=trace), seed=0)
    np.testing.assert_allclose(bench.advance(30).true_mm[::10] - bench.rest_mm, trace.values[:300], atol=1e-9)


def test_a_trial_of_the_study_ranks_the_models():
    errors_mm = trial(Setup(), 3).errors_mm
    assert errors_mm["adaptive"]["chronological"] < errors_mm["rakeld"]["chronological"] < 0.86


def test_the_radius_takes_in_all_of_a_breath_that_lies_beyond_the_calibration(bellows):
    columns, true_mm = bellows
    time_s, belt = columns["time_s"], columns["belt"]
    # The linear model's radius is otherwise constant.
    calibration = fit(Signal(time_s, belt), Signal(time_s, true_mm), model="linear")
    estimate = track(Signal(time_s, 500 + 2 * (belt - 500)), calibration=calibration)
    beyond_mm = np.linalg.norm(true_mm - [10, 20, 30], axis=1).max()
    assert estimate.radius95_mm.min() < 0.4 * beyond_mm
    assert estimate.radius95_mm.max() == pytest.approx(beyond_mm, rel=0.15)
