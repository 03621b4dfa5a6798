"""The makers' arms: their kinematics, their drivers' delay and their sensors' noise."""

import tomllib

import numpy as np
import pytest

from trocar.core.guide import Action
from trocar.formats.meshes import write_mesh
from trocar.formats.plus.config import write_transform
from trocar.links.arm_rigs import ROBOTS, arm_rig
from trocar.phantoms.scan import Setup, belly, cortex, set_up
from trocar.phantoms.scan.drivers import DRIVERS, PLAIN
from trocar.procedures import build_guide, scan
from trocar.robot import load_chain
from trocar.robot.arm import load_arm
from trocar.robot.contact.lag import LagMeter
from trocar.robot.contact.noise import NoiseMeter
from trocar.robot.dynamics import Dynamics
from trocar.robot.makers import flange_of, makers_arm, wrench_has_weight
from trocar.runtime.loop import simulate
from trocar.runtime.rig import Rig
from trocar.runtime.wiring import wire
from trocar.studies.scan.simulation import run_scan, scores

FAULT_S = 4.5


@pytest.mark.parametrize("robot", ROBOTS)
def test_the_published_parameters_agree_with_the_makers_urdf(data, robot):
    path, ours = data / f"anatomy/arm-vendors/{robot}.urdf", makers_arm(robot)
    chain, dynamics = load_chain(path, flange_of(robot)), Dynamics(ours)
    assert [hinge.name for hinge in ours.hinges] == chain.names
    assert [hinge.name for hinge in load_arm(path, flange_of(robot)).hinges] == chain.names
    assert np.array([dynamics.lower_rad, dynamics.upper_rad]) == pytest.approx(
        np.array([chain.lower, chain.upper]), abs=2e-3
    )
    for positions in np.random.default_rng(0).uniform(-2, 2, (5, len(chain))):
        dynamics.place(positions)
        assert dynamics.tip_to_base == pytest.approx(chain.kinematics(positions).tip_to_base, abs=1e-4)


def test_the_pandas_urdf_loads(data):
    assert len(load_arm(data / "anatomy/arm-vendors/panda.urdf").hinges) == 7


@pytest.mark.parametrize("robot", ROBOTS)
def test_fit_writes_the_rig_of_the_robots_driver(trocar, tmp_path, robot):
    write_mesh(tmp_path / "brain.ply", cortex())
    placing = np.eye(4)
    placing[:3, 3] = 520, 0, 120
    write_transform(tmp_path / "placing.xml", "MeshToBase", placing, 0.0)
    result = trocar(
        *("scan", "fit", tmp_path / "brain.ply", "--center", "0,0,0", "--radius", 8, "--robot", robot),
        *("--probe-face", "15,12", "--probe-tip", "0,0,150", "--probe-mass", 0.15),
        *("--mesh-to-base", tmp_path / "placing.xml", "-o", tmp_path / "site.json"),
        *("--rig", tmp_path / "rig.toml"),
    )
    assert result.code == 0, result.err
    text, driver = (tmp_path / "rig.toml").read_text(), arm_rig(robot)
    assert {name: tomllib.loads(text)[name] for name in driver.tables} == driver.tables
    assert driver.steps[0] in text
    rig = Rig.load(tmp_path / "rig.toml")
    assert (
        rig.settings.get("wrench_has_weight", True)
        == driver.wrench_has_weight
        == DRIVERS[robot].wrench_has_weight
    )
    assert (flange_of(robot), wrench_has_weight(robot)) == (driver.flange, driver.wrench_has_weight)
    guide = build_guide(scan.load(tmp_path / "site.json").calibration, rig.settings)
    assert [each.port.name for each in wire(rig, guide)["arm"].writes] == ["servo"]


@pytest.mark.parametrize("interval_s", [0.002, 0.01])
def test_noise_is_measured_through_a_slope_and_a_jump(interval_s):
    meter, time_s = NoiseMeter(), np.arange(0, 3, interval_s)
    for force_n in np.random.default_rng(0).normal(4 * time_s + 5 * (time_s > 1), 0.3):
        meter.add(force_n, interval_s)
    assert meter.density == pytest.approx(0.3 * interval_s**0.5, rel=0.2)


def test_the_lag_of_a_delay_and_a_filter_is_their_sum():
    meter, sent_mm, height_mm = LagMeter(0.002, needed=True), [0.0] * 11, 0.0
    while not meter.is_measured:
        height_mm += (sent_mm[-10] - height_mm) / 21
        meter.update(10.0, 9.7 + height_mm)
        sent_mm.append(meter.rise_mm)
    assert meter.lag_s == pytest.approx(0.02 + 0.04, abs=0.002)
    assert 0.02 < meter.onset_s < 0.045


@pytest.mark.parametrize("robot", ["ur5e", "iiwa14"])
def test_the_force_is_held_through_noise_and_delay_and_a_pause_only_lifts(robot):
    bench = set_up(Setup(belly(), (0, 0, 0), 14, {"force_n": 5}, robot=robot), seed=3)
    log = run_scan(bench, lambda now: [Action("pause")] * (round(now, 4) == 8), 10)
    assert log.columns["time_s"][log.during("sweep")][-1] > 7.98
    assert scores(bench, log)["force_rmse_n"] < 0.25
    assert log.columns["force_n"].max() < 6
    assert log.columns["force_n"][-1] == 0
    assert np.ptp(log.stack("u_mm", "v_mm")[log.during("lift")], axis=0).max() < 0.6


def test_a_sensor_too_noisy_for_the_force_is_refused_before_the_descent():
    log = run_scan(set_up(Setup(cortex(), (0, 0, 0), 10, {"force_n": 0.5}, robot="ur5e")), seconds=1.5)
    assert log.alarm.code == "noisy-sensor"
    assert "Raise force_n to 1." in log.alarm.remedy
    assert not log.during("approach").any()


def test_an_arm_that_follows_too_late_is_refused_before_the_descent():
    late = PLAIN._replace(delay_s=(0.15, 0.15))
    log = run_scan(set_up(Setup(cortex(), (0, 0, 0), 10, robot=late)), seconds=1.2)
    assert log.alarm.code == "slow-arm"
    assert not log.during("approach").any()


def sweeping():
    return set_up(Setup(cortex(), (0, 0, 0), 10, {"force_n": 5}, "muscle", robot="fr3"))


@pytest.mark.parametrize("code", ["tracking", "stale:joints"])
def test_without_encoders_the_probe_is_unloaded(code):
    bench = sweeping()
    read = bench.phantom.read

    def failing(now):
        if round(now, 4) == FAULT_S and code == "tracking":
            bench.phantom.inject(now, "encoders")
        is_silent = now > FAULT_S and code != "tracking"
        return [each for each in read(now) if not (is_silent and each.stream == "joints")]

    bench.phantom.read = failing
    log = run_scan(bench, lambda now: [Action("pause")] * (round(now, 4) == FAULT_S + 0.2), FAULT_S + 1.5)
    force_n = log.columns["force_n"]
    assert log.alarm.code == code
    assert 3 < force_n.max() < 6
    assert force_n[-1] == 0
    assert log.during("idle")[-1]


def test_a_blind_lift_that_the_force_does_not_bear_out_ends():
    bench, sent = sweeping(), []

    def block(now):
        if round(now, 4) == FAULT_S:
            bench.phantom.robot.servo = lambda *_: None
        return [Action("pause")] * (round(now, 4) == FAULT_S)

    guide = build_guide(bench.calibration, bench.settings.model_dump())
    for tick in simulate(guide, bench.phantom, FAULT_S + 1.4, block):
        if tick.outcome.time_s > FAULT_S and tick.outcome.commands["servo"] is not None:
            sent.append(guide._arm.commanded[:3, 3])
    assert 3 < np.linalg.norm(sent[-1] - sent[0]) < 8
