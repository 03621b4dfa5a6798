"""Mesh geometry against libigl and trimesh."""

import igl
import numpy as np
import pytest
import trimesh

from trocar.geometry.mask_surface import surface_around
from trocar.geometry.mesh import Mesh
from trocar.geometry.nearest import closest_approach
from trocar.geometry.surface.samples import _sides, _wound_alike, vertex_normals

BALL = trimesh.creation.icosphere(2, 40.0)
VERTICES, TRIANGLES = np.array(BALL.vertices), np.array(BALL.faces)


@pytest.mark.parametrize("seed", range(24))
def test_the_closest_approach_is_libigls(seed):
    """Triangles of all sizes, some with no area, and points both among them and far away."""
    rng = np.random.default_rng(seed)
    count = (1, 20, 2500)[seed % 3]
    corners = rng.normal(0, 30, (count, 1, 3)) + rng.normal(size=(count, 3, 3)) * rng.lognormal(
        0, 2, (count, 1, 1)
    )
    corners[1::3, 2] = corners[1::3, 1]
    corners[2::5, 2] = (corners[2::5, 0] + corners[2::5, 1]) / 2
    mesh = Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    points = rng.normal(rng.choice([0, 200]), 20, (rng.choice([1, 400]), 3))
    squares, _, places = igl.point_mesh_squared_distance(points, *mesh[:2])
    gap_mm, place_mm = closest_approach(mesh, points)
    assert gap_mm == pytest.approx(np.sqrt(squares.min()), abs=1e-9)
    np.testing.assert_allclose(place_mm, places[squares.argmin()], atol=1e-6)


def test_a_point_in_the_middle_of_a_triangle_is_on_the_mesh():
    middle = VERTICES[TRIANGLES[7]].mean(axis=0)
    assert closest_approach(Mesh(VERTICES, TRIANGLES), middle[None])[0] < 1e-12


def test_vertex_normals_are_libigls():
    rough = VERTICES + np.random.default_rng(0).normal(0, 2, VERTICES.shape)
    np.testing.assert_allclose(
        vertex_normals(Mesh(rough, TRIANGLES)), igl.per_vertex_normals(rough, TRIANGLES)
    )


@pytest.mark.parametrize("seed", range(4))
def test_sheets_and_their_windings_are_libigls(seed):
    rng = np.random.default_rng(seed)
    triangles = np.where(rng.random((len(TRIANGLES), 1)) < 0.4, TRIANGLES[:, ::-1], TRIANGLES)
    triangles = np.ascontiguousarray(triangles[rng.random(len(triangles)) < 0.75])
    oriented, sheets = igl.bfs_orient(triangles)
    theirs = 2 * sheets.ravel() + (oriented == triangles).all(axis=1)
    ours = _sides(triangles)[0]
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_the_larger_area_decides_which_side_is_out():
    corners = VERTICES[TRIANGLES]
    mixed = np.where(np.arange(len(corners))[:, None, None] % 3 == 0, corners[:, ::-1], corners)
    np.testing.assert_array_equal(_wound_alike(mixed), corners)
    np.testing.assert_array_equal(_wound_alike(mixed[:, ::-1]), corners[:, ::-1])
    np.testing.assert_array_equal(_wound_alike(corners[:1]), corners[:1])


def test_a_masks_surface_is_closed_and_lies_on_that_of_marching_cubes():
    places = np.indices((14, 20, 26)).reshape(3, -1).T.astype(float)
    inside = np.linalg.norm((places - (6.3, 9, 12.6)) / (5, 8, 11), axis=1) < 1
    ours = trimesh.Trimesh(*surface_around(inside.reshape(14, 20, 26)), process=False)
    theirs = igl.marching_cubes(inside.astype(float), places, 26, 20, 14, 0.5)[:2]
    assert ours.is_watertight and ours.is_winding_consistent
    assert ours.volume == pytest.approx(inside.sum(), rel=0.03)
    assert igl.point_mesh_squared_distance(np.array(ours.vertices), *theirs)[0].max() < 0.2**2


def test_one_voxel_keeps_its_width():
    vertices, _ = surface_around(np.ones((1, 1, 1), bool))
    assert vertices.min(axis=0).tolist() == [-0.5] * 3 and vertices.max(axis=0).tolist() == [0.5] * 3
