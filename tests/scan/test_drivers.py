"""Hazard 21: drivers that repeat their last command, or add gravity themselves."""

import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.formats.meshes import write_mesh
from trocar.formats.plus.config import write_transform
from trocar.phantoms import Rehearsal
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.procedures import build_guide
from trocar.runtime.rig import Rig
from trocar.runtime.served_phantom import ServedPhantom
from trocar.runtime.station import open_station
from trocar.runtime.wiring import wire
from trocar.studies.scan.simulation import run_scan, scores

FIRST_RIG = """version = 1
procedure = "scan"
calibration = '{calibration}'

[settings]
force_n = 1.0
{stated}

[devices.arm]
type = "ros2"
namespace = "arm"
prismatic_joints = []

[inputs]
wrench = "arm:measured_cf"
joints = "arm:measured_js"

[outputs]
torques = "arm:effort_controller/commands"
"""


def first_rig(folder, stated):
    """As the first release's `scan fit --rig` wrote it."""
    calibration = Path(__file__).with_name("calibration_v1.json")
    (path := folder / "rig.toml").write_text(FIRST_RIG.format(calibration=calibration, stated=stated))
    return Rig.load(path)


@pytest.fixture
def fit(trocar, tmp_path):
    write_mesh(tmp_path / "brain.ply", cortex())
    placing = np.eye(4)
    placing[:3, 3] = 500, 0, 150
    write_transform(tmp_path / "placing.xml", "MeshToBase", placing, 0.0)
    return lambda *more: trocar(
        *("scan", "fit", tmp_path / "brain.ply", "--center", "0,0,0", "--radius", 8, "--arm", "trocar-7"),
        *("--probe-face", "15,12", "--probe-tip", "0,0,150", "--probe-mass", 0.15),
        *("--mesh-to-base", tmp_path / "placing.xml", "-o", tmp_path / "site.json"),
        *("--rig", tmp_path / "rig.toml", *more),
    )


@pytest.mark.parametrize("stated", ["", 'gravity = "driver"', "command_timeout_s = 0.02"])
def test_a_torque_rig_that_does_not_say_how_its_driver_acts_opens_and_is_refused(tmp_path, stated):
    rig = first_rig(tmp_path, stated)
    with pytest.raises(InputError, match=r"rig.toml.*who adds gravity.*scan fit --rig"):
        open_station(rig)


def test_a_rig_made_in_python_is_refused_too_but_not_on_a_phantom(tmp_path):
    first_rig(tmp_path, "")
    content = tomllib.loads((tmp_path / "rig.toml").read_text())
    with pytest.raises(InputError, match="who adds gravity"):
        open_station(Rig.parse(content))
    guide = build_guide(Calibration.load(content["calibration"], "scan"), content["settings"])
    simulated = Rig.parse(content | {"devices": {"arm": {"type": "phantom"}}, "inputs": {}, "outputs": {}})
    assert [each.port.name for each in wire(simulated, guide)["arm"].writes] == ["torques"]


def test_a_served_phantom_keeps_a_torque_only_as_long_as_its_rig_states():
    bench = set_up(Setup(cortex(), (0, 0, 0), 10))
    rehearsal = Rehearsal(bench.phantom, bench.calibration, bench.settings.model_dump())
    link = SimpleNamespace(read=lambda now: [Sample("torques", now, np.ones(7))] * (now == 0))
    served = ServedPhantom(rehearsal, build_guide(bench.calibration, rehearsal.settings), link, Path())
    for now, is_kept in ((0, True), (0.018, True), (0.022, False)):
        served.listen(now)
        assert (served.command("torques") is not None) == is_kept


def test_a_forward_controller_is_refused_whatever_the_rig_says_of_it(tmp_path):
    with pytest.raises(InputError, match="repeat the last 'torques' for ever"):
        open_station(first_rig(tmp_path, 'gravity = "driver"\ncommand_timeout_s = 0.02'))


def test_fit_writes_a_rig_that_sends_joint_positions(fit, tmp_path):
    assert fit().code == 0
    rig = tomllib.loads((tmp_path / "rig.toml").read_text())
    assert (rig["settings"]["output"], rig["outputs"]) == ("servo", {"servo": "arm:servo_jp"})
    assert set(rig["inputs"]) == {"joints", "wrench"}


def test_fit_writes_a_rig_that_sends_poses_if_asked(fit, tmp_path):
    assert fit("--control", "pose").code == 0
    rig = tomllib.loads((tmp_path / "rig.toml").read_text())
    assert (rig["settings"]["output"], list(rig["outputs"])) == ("pose", ["target"])
    assert set(rig["inputs"]) == {"pose", "joints", "wrench"}


def test_fit_writes_a_torque_rig_only_when_told_how_the_driver_acts(fit, tmp_path):
    assert "--command-timeout and --gravity" in fit("--control", "torque").err
    assert not (tmp_path / "rig.toml").exists()
    assert fit("--control", "torque", "--gravity", "driver", "--command-timeout", 0.5).code == 2
    assert fit("--control", "torque", "--gravity", "driver", "--command-timeout", 0.02).code == 0
    assert Rig.load(tmp_path / "rig.toml").settings["gravity"] == "driver"


def test_a_pause_on_a_driver_that_repeats_its_last_pose_only_lifts_the_probe():
    bench = set_up(Setup(cortex(), (0, 0, 0), 10, {"output": "pose"}))
    bench.phantom.repeats_commands = True
    log = run_scan(bench, lambda now: [Action("pause")] * (round(now, 4) == 3.5), 6.5)
    assert log.columns["force_n"].max() < 1.1
    assert log.columns["d_mm"][-1] == pytest.approx(10, abs=0.3)
    assert np.ptp(log.stack("x_mm", "y_mm", "z_mm")[-100:], axis=0).max() < 0.01


def test_a_driver_that_adds_gravity_is_sent_torques_without_it():
    bench = set_up(Setup(cortex(), (0, 0, 0), 10, {"gravity": "driver"}))
    assert bench.phantom.adds_gravity
    log = run_scan(bench, seconds=4.5)
    assert log.alarm is None
    assert scores(bench, log)["force_rmse_n"] < 0.05


@pytest.mark.parametrize("gravity", ["trocar", "driver"])
def test_a_rig_that_is_wrong_about_gravity_faults_before_the_probe_touches(gravity):
    bench = set_up(Setup(cortex(), (0, 0, 0), 10, {"gravity": gravity}))
    bench.phantom.adds_gravity = gravity != "driver"
    log = run_scan(bench, seconds=0.5)
    assert log.alarm is not None
    assert log.columns["force_n"].max() == 0
