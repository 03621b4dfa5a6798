"""Whole scans on the phantom, through the commands where there is one."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import SimpleITK

from trocar.core.calibration import Calibration
from trocar.core.guide import Action
from trocar.estimation.scores import rms
from trocar.formats.meshes import write_mesh
from trocar.formats.plus.config import write_transform
from trocar.phantoms.scan.anatomy import belly, cortex, height_field
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.sonography import TUMOUR_MM, TUMOUR_RADII_MM
from trocar.phantoms.scan.tissue import TissueKind
from trocar.procedures import build_guide, scan
from trocar.runtime.loop import simulate
from trocar.runtime.rig import Rig
from trocar.runtime.station import _calibration_and_settings
from trocar.studies.experiments import scan as study
from trocar.studies.scan import subjects
from trocar.studies.scan.simulation import run_scan, scores


@pytest.fixture
def ball(tmp_path):
    """The cap of a ball of 60 mm about (0, 0, -60), in metres."""
    mesh = height_field(lambda x, y: np.sqrt(3600 - x**2 - y**2) - 60, 36)
    write_mesh(path := tmp_path / "ball.ply", mesh._replace(vertices_mm=mesh.vertices_mm / 1e3))
    return path


@pytest.mark.parametrize("output", ["torque", "pose"])
def test_the_probe_lies_flat_beside_a_groove_that_the_surface_is_smoothed_over(output):
    def height_mm(x, y):
        return -4 * np.exp(-((x / 6) ** 2))

    settings = {"pattern": "drawn", "path_uv_mm": [(-14, 0), (14, 0)], "output": output}
    log = run_scan(set_up(Setup(height_field(height_mm, 45, 91), (0, 0, -4), 18, settings)))
    x, *axis = log.stack("x_mm", "axis_x", "axis_z")[log.during("sweep")].T
    slopes = (height_mm(x + 4.5, 0) - height_mm(x - 4.5, 0)) / 9  # Between two points under the face.
    assert log.alarm is None
    # On the spline's own normal it is 7.5 degrees.
    assert rms(np.degrees(np.arctan2(*axis) + np.arctan(slopes))) < 4.5


def test_simulate_holds_force_axis_and_speed_and_finds_the_tumour(trocar, ball, tmp_path):
    log, volume = tmp_path / "log.csv", tmp_path / "volume.mha"
    where = ("--center", "0,0,0", "--radius", 16, "--unit", "m")
    result = trocar("scan", "simulate", ball, *where, "--force", 1, "-o", log, "--volume", volume, "--json")
    assert result.code == 0, result.err
    sweep = pl.read_csv(log).filter(phase="sweep")
    tips, axes = sweep["x_mm", "y_mm", "z_mm"].to_numpy(), sweep["axis_x", "axis_y", "axis_z"].to_numpy()
    radii = np.linalg.norm(tips - (0, 0, -60), axis=1)
    assert rms(sweep["force_n"].to_numpy() - 1) < 0.03
    assert rms(np.degrees(np.arccos(np.sum(axes * (tips - (0, 0, -60)), axis=1) / radii))) < 2
    assert np.all((radii > 60 - 1 / 0.2) & (radii < 60 - 1 / 0.45))
    assert np.linalg.norm(np.diff(tips[::50], axis=0), axis=1).mean() / 0.5 > 6
    figures = json.loads(result.out)
    assert figures["coverage_percent"] > 95
    assert figures["contact_s"] < 3

    image = SimpleITK.ReadImage(volume)
    grey = SimpleITK.GetArrayFromImage(SimpleITK.SmoothingRecursiveGaussian(image, 0.8))
    bright = (
        np.argwhere(grey > (np.median(grey[grey > 60]) + grey.max()) / 2)[:, ::-1] * 0.5 + image.GetOrigin()
    )
    bright = bright[bright[:, 2] < -8]
    x, y, z = bright.mean(axis=0)  # The tumour's own axes are turned about z.
    assert (np.hypot(x, y), z) == pytest.approx((np.hypot(*TUMOUR_MM[:2]), TUMOUR_MM[2]), abs=1.2)
    assert len(bright) * 0.5**3 == pytest.approx(4 / 3 * np.pi * TUMOUR_RADII_MM.prod(), rel=0.25)


@pytest.mark.parametrize("output", ["torque", "pose"])
def test_the_force_is_held_through_breathing_and_the_stiffness_is_learned(output):
    bench = set_up(Setup(belly(), (0, 0, 0), 14, {"force_n": 5, "output": output}, surface_error_mm=-2))
    log = run_scan(bench, seconds=13)
    found, sweep = scores(bench, log), log.during("sweep")
    assert log.alarm is None
    assert np.ptp(log.columns["risen_mm"]) > 7
    assert found["force_rmse_n"] < 0.1
    assert found["overshoot_percent"] < 20
    learned, true = log.stack("measured_stiffness_n_mm", "stiffness_n_mm")[sweep].T
    assert learned == pytest.approx(true, rel=0.25)
    assert np.ptp(log.columns["d_mm"][-400:]) < 3


@pytest.mark.parametrize(
    ("output", "rates_hz"),
    [
        ("torque", {"joints": 500, "wrench": 100}),
        ("torque", {"joints": 300, "wrench": 500}),
        ("torque", {"joints": 300, "wrench": 100}),
        ("pose", {"pose": 100, "joints": 100, "wrench": 100}),
    ],
)
def test_the_force_is_held_at_the_lowest_rates_that_are_asked_for(output, rates_hz):
    def is_sent(sample):
        return round(sample.time_s * 500) * rates_hz[sample.stream] % 500 < rates_hz[sample.stream]

    bench = set_up(Setup(cortex(), (0, 0, 0), 10, {"output": output}), seed=1)  # A bias of 0.3 N.
    read = bench.phantom.read
    bench.phantom.read = lambda now: list(filter(is_sent, read(now)))
    log = run_scan(bench, seconds=6)
    assert log.alarm is None
    assert scores(bench, log)["force_rmse_n"] < 0.05


@pytest.mark.parametrize("file", ["iiwa14_nomesh.xml", "panda_nomesh.urdf"])
def test_a_labs_own_arm_sweeps_a_real_kidney(trocar, data, tmp_path, file):
    mesh = data / "anatomy/anatomy-hra/kidney_male_left_anterior_patch.ply"
    options = (
        "--center",
        "92,303,-4",
        "--radius",
        8,
        "--force",
        1.5,
        "--arm",
        data / "anatomy/arm-models" / file,
    )
    figures = json.loads(trocar("scan", "simulate", mesh, *options, "-o", tmp_path / "log.csv", "--json").out)
    assert figures["completed"]
    assert figures["force_rmse_n"] < 0.05


@pytest.mark.parametrize("output", ["torque", "pose"])
def test_hands_on_follows_the_hand_up_to_a_wall_and_stays_where_it_is_left(output):
    bench = set_up(Setup(cortex(), (0, 0, 0), 12, {"mode": "hands-on", "output": output}))
    goal = bench.calibration.parameters_as(scan.Site).surface().pose(0, 24, 0)[:3, 3].tolist()

    def hand(now):
        bench.phantom.operate(now, "hand", goal if 4 < now < 8.5 else None)
        return ()

    log = run_scan(bench, hand, 10.5)
    v_mm, led = log.columns["v_mm"], log.during("hands-on")
    assert v_mm[400] == pytest.approx(v_mm[0], abs=0.5)
    assert 9 < v_mm.max() < 12 + 4.5
    assert np.ptp(v_mm[-100:]) < 0.5
    assert np.abs(log.columns["force_n"][led] - 1).max() < 0.15


def test_a_surface_recovered_anew_while_hovering_is_the_one_that_is_touched():
    bench = set_up(Setup(cortex(), (0, 0, 0), 14, {"mode": "hover"}, surface_error_mm=3))

    def script(now):
        bench.phantom.operate(now, "camera", round(now, 4) in (0.5, 3.5))
        return [Action("mode", "touch")] * (now > 1)

    log = run_scan(bench, script, 4)
    x, y, z = log.stack("x_mm", "y_mm", "z_mm")[-1]
    mesh = cortex(401)
    assert log.columns["phase"][-1] == "touch"
    assert z == pytest.approx(
        mesh.vertices_mm[np.hypot(*(mesh.vertices_mm[:, :2] - (x, y)).T).argmin(), 2], abs=0.4
    )


def test_coverage_is_of_the_area_that_was_asked_for():
    """The slopes of the ridge at one side are too steep to scan."""
    mesh = height_field(lambda x, y: -3 * np.logaddexp(0, x - 3), 45, 121)
    bench = set_up(Setup(mesh, (0, 0, 0), 18, {"speed_mm_s": 16, "max_drift_n_s": 0}))
    shown = [
        tick.outcome.readings.get("coverage")
        for tick in simulate(
            build_guide(bench.calibration, bench.settings.model_dump()),
            bench.phantom,
            bench.plan.duration_s + 4,
        )
    ][-1]
    points, _, areas = bench.phantom.tissue.samples
    asked = np.linalg.norm(points, axis=1) < 18
    true = areas[asked & bench.phantom.tissue.imaged].sum() / areas[asked].sum()
    assert true < 0.85
    # The image reaches a little past the region, which is not counted.
    assert true - 0.25 < bench.plan.coverage < true + 0.02
    assert shown == pytest.approx(bench.plan.coverage, abs=0.02)


def test_feedforward_is_what_tracks_a_leaf():
    errors = []
    for feedforward in (True, False):
        settings = {"leaf_mm": 8, "feedforward": feedforward}
        log = run_scan(set_up(Setup(cortex(), (0, 0, 0), 10, settings, TissueKind(0, 0))), seconds=4)
        errors.append(rms((log.columns["u_mm"] - log.columns["set_u_mm"])[log.during("sweep")]))
    assert errors[0] < errors[1] / 2 < 0.3


def test_fit_writes_a_rig_that_run_accepts_unless_the_arm_cannot_follow(trocar, ball, tmp_path):
    placing = np.eye(4)
    placing[:3, 3] = 500, 0, 150
    write_transform(tmp_path / "placing.xml", "MeshToBase", placing, 0.0)
    (tmp_path / "path.csv").write_text("V (cm);U (cm)\n0;-1\n0,5;1\n")
    probe = ("--probe-face", "20,8", "--probe-tip", "0,0,120", "--probe-mass", 0.3)
    arguments = (
        *(
            "scan",
            "fit",
            ball,
            "--center",
            "0,0,0",
            "--radius",
            16,
            "--unit",
            "m",
            "--arm",
            "trocar-7",
            *probe,
        ),
        *(
            "--mesh-to-base",
            tmp_path / "placing.xml",
            "--path",
            tmp_path / "path.csv",
            "--force",
            2,
            "--json",
        ),
    )
    result = trocar(
        *arguments,
        "-o",
        tmp_path / "site.json",
        "--rig",
        tmp_path / "rig.toml",
        "--report",
        tmp_path / "r.html",
    )
    assert json.loads(result.out)["reachable"], result.err
    calibration, settings = _calibration_and_settings(Rig.load(tmp_path / "rig.toml"), None)
    assert (settings["force_n"], settings["path_uv_mm"]) == (2, [[-10, 0], [10, 5]])
    assert calibration.parameters_as(scan.Site).surface().pose(0, 0, 0)[:3, 3] == pytest.approx(
        [500, 0, 150], abs=0.1
    )

    placing[0, 3] = 2000
    write_transform(tmp_path / "placing.xml", "MeshToBase", placing, 0.0)
    result = trocar(*arguments, "-o", tmp_path / "far.json", "--rig", tmp_path / "far.toml")
    assert (result.code, "the arm cannot" in result.err) == (2, True)
    assert not list(tmp_path.glob("far.*"))
    write_transform(tmp_path / "placing.xml", "MeshToBase", placing * [1e3, 1e3, 1e3, 1], 0.0)
    assert "rigid" in trocar(*arguments, "-o", tmp_path / "site.json").err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--center", "0,0,0"), "other units"),
        (("--center", "0,0"), "not 3 numbers"),
        (("--center", "0,0,0", "--force", 500), "force_n"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(trocar, ball, tmp_path, options, cause):
    result = trocar("scan", "simulate", ball, *options, "--radius", 10, "-o", tmp_path / "log.csv")
    assert result.code == 2
    assert cause in result.err
    assert not (tmp_path / "log.csv").exists()


def test_without_real_meshes_the_study_says_so_and_uses_ours(monkeypatch, tmp_path):
    monkeypatch.setenv("TROCAR_DATA", str(tmp_path))
    assert "synthetic" in subjects.provenance()
    assert study._touch_down("brain", subjects.subject("brain"), 2.0, 0)["overshoot_percent"] < 20


def test_a_calibration_of_the_first_format_still_opens():
    calibration = Calibration.load(Path(__file__).with_name("calibration_v1.json"), "scan")
    top = calibration.parameters_as(scan.Site).surface().pose(0, 0, 0)[:3, 3]
    assert top == pytest.approx([500, 0, 150], abs=0.6)
    assert build_guide(calibration, {}).plan.coverage > 0.95
