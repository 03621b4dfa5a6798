"""The arm's links against the tissue and the keep-outs."""

import numpy as np
import pytest

from trocar.core.errors import InputError
from trocar.core.states import State
from trocar.geometry.mesh import Mesh
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.procedures import scan
from trocar.procedures.scan.choosing import build
from trocar.robot.clearance import CLEARANCE_MM, balls_around, clearance_mm, distances_mm, link_axes
from trocar.runtime.loop import simulate

PROBE = {"probe_face": (15, 12), "probe_tip": (0, 0, 150), "probe_mass": 0.15}


def test_distances_agree_with_densely_sampled_links():
    rng = np.random.default_rng(0)
    corners, points = rng.uniform(-200, 200, (6, 3)), rng.uniform(-300, 300, (50, 3))
    corners[3] = corners[2]
    dense = np.linspace(corners[:-1], corners[1:], 2000).reshape(-1, 3)
    nearest = np.linalg.norm(points[:, None] - dense, axis=-1).min(axis=1)
    assert distances_mm(corners, points) == pytest.approx(nearest, abs=0.02)


def test_the_last_link_ends_at_the_flange_and_the_base_and_the_probe_are_left_out():
    outline = np.array([[0, 0, 0], [0, 0, 400], [500, 0, 400], [500, 0, 180], [500, 0, 150], [500, 0, 0.0]])
    assert clearance_mm(outline, 70, np.array([[500, 0, 0, 5.0]])) == pytest.approx(145)
    assert clearance_mm(outline, 70, np.array([[250, 0, 300, 10.0]])) == pytest.approx(20)
    assert clearance_mm(outline, 70, np.array([[0, 0, 0, 0.0]])) == pytest.approx(330)


def test_balls_hold_every_point():
    points = np.random.default_rng(1).normal(0, 20, (500, 3))
    balls = balls_around(points, 7.0)
    assert ((np.linalg.norm(points[:, None] - balls[:, :3], axis=-1) - balls[:, 3]).min(axis=1) <= 0).all()


def fit(mesh, **options):
    placing = np.eye(4)
    placing[:3, 3] = 500, 0, 150
    return scan.fit(mesh, (0, 0, 0), 8, mesh_to_base=placing, arm="trocar-7", **PROBE, **options)


def with_wall(away_mm):
    """Two large triangles beside the region, such as a raised arm of the patient."""
    dome = cortex(31)
    wall = [[x, away_mm, z] for x in (-300, 300) for z in (-50, 600)]
    triangles = len(dome.vertices_mm) + np.array([[0, 1, 2], [1, 3, 2]])
    return Mesh(np.vstack([dome.vertices_mm, wall]), np.vstack([dome.triangles, triangles]))


def test_fit_refuses_a_plan_that_takes_a_link_into_the_rest_of_the_mesh():
    fit(with_wall(400))
    with pytest.raises(InputError, match="a link of the arm comes within"):
        fit(with_wall(80))


def test_fit_refuses_a_plan_that_takes_a_link_into_a_keep_out_that_the_probe_avoids():
    fit(cortex(31), keep_out=[(20, 0, 0, 4)])
    with pytest.raises(InputError, match="a link of the arm comes within"):
        fit(cortex(31), keep_out=[(0, 280, 90, 279)])


def test_a_sweep_stops_short_of_a_keep_out_that_only_a_link_would_touch():
    bench = set_up(Setup(cortex(31), (0, 0, 0), 20, {"output": "pose", "speed_mm_s": 16}))
    site, radius_mm = bench.calibration.parameters_as(scan.Site), bench.settings.link_radius_mm
    surface, plan = site.surface(), bench.plan
    start, later = (
        surface.pose(place.real, place.imag, 0, plan.heading_rad)[:3] @ (0, 0, 220, 1)
        for place in (plan.at(0), plan.at(1.5))
    )
    towards = (later - start) / np.linalg.norm(later - start)
    ball = np.r_[start + (radius_mm + 60) * towards, 10.0]
    guide = build(bench.calibration, bench.settings)
    guide._links.balls_mm = ball[None]
    gaps_mm, phases = [], set()
    for tick in simulate(guide, bench.phantom, 15):
        readings = tick.outcome.readings
        phases.add(readings["phase"])
        if "arm_mm" in readings:
            axes = link_axes(readings["arm_mm"].astype(float), radius_mm)
            gaps_mm.append(distances_mm(axes, ball[None])[0] - 10 - radius_mm)
        if tick.outcome.state is State.PAUSED and readings["phase"] == "idle":
            break
    assert "link-near" in [alarm.code for alarm in tick.outcome.alarms] and {"sweep", "lift"} <= phases
    assert CLEARANCE_MM / 2 < min(gaps_mm) < CLEARANCE_MM
    assert bench.phantom.truth()["force_n"] == 0


def test_a_lift_that_takes_a_link_nearer_still_is_stopped():
    bench = set_up(Setup(cortex(31), (0, 0, 0), 10, {"output": "pose", "mode": "touch"}))
    guide, heights_mm = build(bench.calibration, bench.settings), []
    for tick in simulate(guide, bench.phantom, 8):
        readings = tick.outcome.readings
        if readings["phase"] == "touch" and not heights_mm:
            outline = readings["arm_mm"].astype(float)
            axis = (outline[-2] - outline[-1]) / 150
            ball = np.r_[outline[-1] + 1e5 * axis, 0.0]  # A ceiling.
            ball[3] = clearance_mm(outline, 70, ball[None]) - 10.5
            guide._links.balls_mm = ball[None]
        if heights_mm or readings["phase"] == "touch":
            heights_mm.append(readings["uvd_mm"][2])
        if heights_mm and readings["phase"] == "idle":
            break
    assert 0.3 < max(heights_mm) < 8


def test_links_that_are_near_a_keep_out_keep_the_arm_from_starting():
    bench = set_up(Setup(cortex(31), (0, 0, 0), 10, {"keep_out_balls_mm": [(0, 280, 90, 279)]}))
    *_, last = simulate(build(bench.calibration, bench.settings), bench.phantom, 0.2)
    assert last.outcome.state is State.DISABLED
    assert "link-near" in [alarm.code for alarm in last.outcome.alarms]
