"""Surface coordinates against closed forms and libigl, on clean and on damaged meshes; and plans."""

import igl
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.formats.meshes import Mesh, read_mesh
from trocar.geometry.surface.planning import as_uv
from trocar.phantoms.scan.anatomy import cortex, height_field
from trocar.procedures import scan
from trocar.robot.arm import built_in_arm
from trocar.robot.contact.task import Task
from trocar.robot.dynamics import turn_between

BALL = trimesh.creation.icosphere(5, 40.0)
VERTICES, TRIANGLES = np.array(BALL.vertices), np.array(BALL.faces)
PLACES = np.random.default_rng(0).uniform(-12, 12, (40, 2))


@pytest.fixture(scope="module")
def patch():
    return scan.cut_patch(cortex(), (0, 0, 0), 25)


def damaged(kind):
    rng = np.random.default_rng(1)
    if kind == "soup":
        return Mesh(VERTICES[TRIANGLES].reshape(-1, 3), np.arange(TRIANGLES.size).reshape(-1, 3))
    triangles = {
        "clean": TRIANGLES,
        "inside out": TRIANGLES[:, ::-1],
        "some flipped": np.where(rng.random((len(TRIANGLES), 1)) < 0.3, TRIANGLES[:, ::-1], TRIANGLES),
        "holes": TRIANGLES[np.linalg.norm(VERTICES[TRIANGLES[:, 0]] - (8, 0, 39), axis=1) > 4][::-1][40:],
        "doubled and degenerate": np.vstack([TRIANGLES, TRIANGLES[::3], TRIANGLES[:, [0, 1, 1]]]),
        "thin shell": np.vstack([TRIANGLES, TRIANGLES[:, ::-1] + len(VERTICES)]),
    }[kind]
    return Mesh(np.vstack([VERTICES, 0.98 * VERTICES]), triangles)


@pytest.mark.parametrize(
    "kind", ["clean", "soup", "inside out", "some flipped", "holes", "doubled and degenerate", "thin shell"]
)
def test_a_ball_has_a_balls_distances_normals_and_fold(kind):
    surface = scan.cut_patch(damaged(kind), (0, 0, 41), 20).surface
    for u, v in PLACES:
        point = surface.pose(u, v, 7.0)
        assert np.linalg.norm(point[:3, 3]) == pytest.approx(47, abs=0.06)
        assert point[:3, 2] == pytest.approx(point[:3, 3] / 47, abs=0.01)
    assert surface.leaves_mm[0] == pytest.approx(-0.8 * 40, rel=0.2)
    area_mm2 = surface.cells.stretches[surface.region].prod(axis=1).sum() * surface.cell_mm**2
    assert area_mm2 == pytest.approx(np.pi * 20**2, rel=0.03)  # Archimedes


def test_a_cylinder_unrolls_without_distortion_even_from_long_slivers():
    tube = trimesh.creation.cylinder(30.0, 200.0, sections=400)
    surface = scan.cut_patch(Mesh(np.array(tube.vertices), np.array(tube.faces)), (30, 0, 0), 25).surface
    assert surface.cells.stretches[surface.region] == pytest.approx(1, abs=0.02)


def test_u_and_v_are_the_same_on_every_leaf_and_beyond_the_folds_there_are_none(patch):
    surface = patch.surface
    low, high = surface.leaves_mm
    for (u, v), d in zip(PLACES, np.linspace(0.99 * low, 0.99 * high, len(PLACES)), strict=True):
        assert surface.locate(surface.pose(u, v, d)[:3, 3]) == pytest.approx((u, v, d), abs=1e-3)
    assert np.isnan(surface.locate(np.array([0, 0, low - 2.0]))).all()
    assert np.isnan(surface.locate(np.array([200.0, 0, 0]))).all()
    with pytest.raises(InputError, match="fold"):
        surface.pose(0, 0, low - 0.1)


def test_the_gradient_is_the_derivative_even_on_a_knot_and_below_the_fold(patch):
    surface, task = patch.surface, Task(patch.surface, 0.4)
    for place in ([2 * surface.knot_mm, 0, 6, 0, 0, 0], [-7, 4, surface.leaves_mm[0] - 3, 0, 0, 0]):
        pose, task.anchor = task.pose(np.array(place), 1.0), complex(*place[:2])

        def measured(twist, pose=pose, place=place):
            moved, task.coordinates[:] = pose.copy(), place
            moved[:3, 3] += 1e3 * twist[:3]
            moved[:3, :3] = Rotation.from_rotvec(twist[3:]).as_matrix() @ pose[:3, :3]
            assert task.measure(moved, 1.0)
            return task.coordinates * np.repeat([1e-3, 1], 3)

        slopes = np.array([measured(step) - measured(-step) for step in 1e-7 * np.eye(6)]).T / 2e-7
        measured(np.zeros(6))
        assert task.coordinates == pytest.approx(place, abs=1e-6)
        assert task.gradient == pytest.approx(slopes, abs=2e-3)
        ahead, behind = (task.pose(np.add(place, [step, 2 * step, 0, 0, 0, 0]), 0) for step in (1e-5, -1e-5))
        assert task.turn_rate(2e-5 + 4e-5j) == pytest.approx(turn_between(behind, ahead), abs=1e-9)


def test_d_on_a_real_brain_is_libigls_distance(data):
    mesh = read_mesh(data / "anatomy/brain-spl/craniotomy_left_envelope_patch.ply")
    patch = scan.cut_patch(mesh, (46, -7, 43), 30)
    points = np.array([patch.surface.pose(u, v, 2.0)[:3, 3] for u, v in 1.5 * PLACES])
    distances = np.sqrt(igl.point_mesh_squared_distance(points, mesh.vertices_mm, mesh.triangles)[0])
    assert np.sqrt(np.mean((distances - 2) ** 2)) < 1.5 * patch.held_out_mm < 0.45
    assert patch.surface.cells.stretches[patch.surface.region] == pytest.approx(1, abs=0.07)


def test_a_place_with_a_roof_over_it_is_left_out_or_refused():
    def under_a_roof(edge_mm):
        floor = height_field(lambda x, y: 0 * x, 40, 41)
        roof = np.add(floor.vertices_mm, [40 + edge_mm, 0, 17])
        triangles = np.vstack([floor.triangles, floor.triangles + len(roof)])
        return scan.cut_patch(Mesh(np.vstack([floor.vertices_mm, roof]), triangles), (0, 0, 0), 20).surface

    surface = under_a_roof(14)
    assert 0 < surface.cells.points_mm[surface.region][:, 0].max() < 14 - 7.5
    with pytest.raises(InputError, match="no room to hover"):
        under_a_roof(-10)


def test_a_sharp_ridge_is_left_out_and_said_to_be():
    patch = scan.cut_patch(height_field(lambda x, y: -8 * np.maximum(x - 10, 0), 40, 81), (0, 0, 0), 25)
    assert patch.left_out_share > 0.1
    assert patch.surface.cells.points_mm[patch.surface.region][:, 0].max() < 11


@pytest.mark.parametrize(
    ("mesh", "centre", "radius", "cause"),
    [
        (Mesh(VERTICES / 1e3, TRIANGLES), (0, 0, 0.04), 20, "other units"),
        (Mesh(VERTICES, TRIANGLES), (0, 0, 90), 20, "50 mm from the surface"),
        (Mesh(VERTICES, TRIANGLES[:0]), (0, 0, 40), 20, "point cloud"),
        (Mesh(VERTICES, TRIANGLES[:, [0, 1, 1]]), (0, 0, 40), 20, "no area"),
        (Mesh(VERTICES, TRIANGLES), (0, 0, 40), np.nan, "radius"),
    ],
)
def test_hazard_15_what_cannot_be_scanned_is_refused(mesh, centre, radius, cause):
    with pytest.raises(InputError, match=cause):
        scan.cut_patch(mesh, centre, radius)


def planned(patch, **settings):
    site = scan.calibrate(patch, np.eye(4), built_in_arm(), scan.Probe()).parameters_as(scan.Site)
    plan = scan.plan_sweep(site, patch.surface, scan.Settings(**settings))
    return plan, patch.surface.survey(as_uv(plan.path_mm)).points_mm


@pytest.mark.parametrize("settings", [{}, {"heading_deg": 60}, {"pattern": "spiral"}])
def test_plans_cover_the_region_at_the_set_speed(patch, settings):
    plan, points = planned(patch, **settings)
    assert plan.coverage > 0.95
    speeds = np.linalg.norm(np.diff(points, axis=0), axis=1) / 0.04
    assert speeds.max() < 8.05
    assert speeds.mean() > 7
    assert np.linalg.norm(points, axis=1).max() < 26


def test_no_part_of_the_probe_enters_a_keep_out(patch):
    corner_mm = np.hypot(15, 12) / 2
    plan, points = planned(patch, keep_out_balls_mm=[(0, 0, 0, 3)])
    assert np.linalg.norm(points, axis=1).min() > 3 + corner_mm
    assert 0.7 < plan.coverage < 0.97
    square = [(-2, -2), (2, -2), (2, 2), (-2, 2)]
    plan, _ = planned(patch, pattern="drawn", path_uv_mm=[(-22, 0), (22, 0)], keep_out_uv_mm=[square])
    assert np.abs(plan.path_mm).min() > 2 + corner_mm
    assert plan.path_mm[[0, -1]] == pytest.approx([-22, 22], abs=0.7)
    with pytest.raises(InputError, match="clear of the surface"):
        planned(patch, keep_out_balls_mm=[(0, 0, 50, 3)])
