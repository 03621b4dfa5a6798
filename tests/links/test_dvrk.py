"""examples/dvrk.toml against a real rclpy node that speaks CRTK. Both ends are confined to loopback."""

import json
from pathlib import Path

import numpy as np
import pytest
from links.benches import DEADLINE_S
from links.ros_nodes import DOMAIN, rclpy_node

from trocar.core.guide import Action
from trocar.models.tendon.excitation import plan
from trocar.procedures.tendon.collected import collected
from trocar.procedures.tendon.collection import as_calibration
from trocar.robot import load_chain
from trocar.runtime import Rig, open_station
from trocar.runtime.clock import RealClock
from trocar.runtime.loop import run_loop

TEMPLATE = Path(__file__).parents[2] / "examples" / "dvrk.toml"


def test_the_template_collects_on_a_psm(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(DOMAIN))
    (tmp_path / "rig.toml").write_text(TEMPLATE.read_text())
    rig, tool = Rig.load(tmp_path / "rig.toml"), load_chain("dvrk-psm")
    planned = plan(**rig.settings["collect"], share=0.5, seconds=20, seed=0)
    as_calibration(planned).save(tmp_path / "tool.json")
    insistent = [[Action("clear")], [Action("enable")]]  # A busy machine makes the node late.
    with rclpy_node("rclpy_psm.py", tmp_path) as node:
        station, ticks, moved = open_station(rig), [], 0
        supervisor, devices = station.supervisor, station.devices

        def operate(now):
            return [Action("hold")] if supervisor.state == "enabled" else insistent[len(ticks) % 2]

        for tick in run_loop(supervisor, devices, RealClock(0.01), operate, devices.alarms):
            ticks.append(tick)
            assert tick.outcome.time_s < 2 * DEADLINE_S, tick.outcome.alarms
            if (moved := moved + (tick.outcome.state == "enabled")) == 150:
                break
        devices.close()
        commands = np.array(json.loads(node.communicate(timeout=DEADLINE_S)[0])) * [1, 1, 1e3, 1, 1, 1]
    assert np.all((planned.low <= commands) & (commands <= planned.high))
    columns = collected(ticks, station.run, planned).columns
    motors = np.column_stack([columns[f"cmd_{name}"] for name in planned.names])
    tips_mm = np.column_stack([columns[f"tip_{axis}_mm"] for axis in "xyz"])
    assert np.nanmax(np.linalg.norm(tips_mm - tool.kinematics(motors[0])[0][:3, 3], axis=1)) > 5
    assert np.nanmedian(np.linalg.norm(tool.along(motors)[0][:, :3, 3] - tips_mm, axis=1)) < 0.2


def test_the_nominal_psm_stays_within_what_the_dvrk_allows():
    tool, allowed = load_chain("dvrk-psm"), np.array([1.588, 0.925025, 240, 4.53786, 1.39626, 1.39626])
    assert tool.upper == pytest.approx(allowed, abs=1e-3)
    assert np.all((tool.upper <= allowed) & (tool.lower >= -allowed * ~tool.slides))
