"""Point clouds, models and transforms. tests/slicer_files checks them against 3D Slicer itself."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
import trimesh
from pypcd4 import Encoding, PointCloud
from sweeps import pose

from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.estimation.clouds import sheet_around
from trocar.formats.itk_transforms import read_itk
from trocar.formats.meshes import read_mesh
from trocar.formats.points import read_points, read_surface
from trocar.formats.tool_calibration import read_placement, read_transform

CASES = Path(__file__).parents[1] / "cases"
POINTS = np.random.default_rng(0).normal(0, 40, (6, 3))
TURNED = np.array([-1, -1, 1])


def euler(is_zyx):
    transform = SimpleITK.Euler3DTransform((5, 6, 7), 0.3, -0.2, 0.9, (1, 2, 3))
    transform.SetComputeZYX(is_zyx)
    return transform


VERSOR = SimpleITK.VersorRigid3DTransform((0, 0.6, 0.8), 0.7, (4, 5, 6), (9, 8, 7))
SHIFT = SimpleITK.TranslationTransform(3, (1, -2, 3))


@pytest.mark.parametrize("suffix", [".tfm", ".h5"])
@pytest.mark.parametrize(
    "theirs", [euler(False), euler(True), VERSOR, SHIFT, SimpleITK.CompositeTransform([VERSOR, euler(False)])]
)
def test_an_itk_transform_is_the_inverse_of_what_itk_applies(tmp_path, theirs, suffix):
    SimpleITK.WriteTransform(theirs, path := str(tmp_path / f"a{suffix}"))
    moving = np.array([theirs.TransformPoint(point) for point in POINTS])
    np.testing.assert_allclose(apply(read_itk(path)[0], moving), POINTS, atol=1e-9)
    np.testing.assert_allclose(apply(read_transform(path), moving * TURNED), POINTS * TURNED, atol=1e-9)
    np.testing.assert_allclose(apply(read_placement(f"{path}:ras", None), moving), POINTS * TURNED, atol=1e-9)


def test_a_transform_that_is_not_rigid_is_named(tmp_path):
    SimpleITK.WriteTransform(SimpleITK.BSplineTransform(3), str(tmp_path / "a.tfm"))
    with pytest.raises(InputError, match="BSplineTransform"):
        read_transform(tmp_path / "a.tfm")


@pytest.mark.parametrize("suffix", [".json", ".tfm"])
def test_a_mesh_reaches_the_base_whichever_axes_its_files_state(tmp_path, trocar, suffix):
    base = apply(pose((500, 20, 90), (0.1, 0.2, 0.7)), POINTS)
    for mesh_axes, moving, fixed in itertools.product(["LPS", "RAS"], ["lps", "ras", "xyz"], ["xyz", "ras"]):
        is_ras = moving == "ras" or (moving == "xyz" and mesh_axes == "RAS")
        for name, axes, cells in (("a", moving, POINTS * (TURNED if is_ras else 1)), ("b", fixed, base)):
            np.savetxt(tmp_path / f"{name}.csv", cells, delimiter=",", header=",".join(axes), comments="")
        saved = tmp_path / f"out{suffix}"
        assert trocar("calibrate", "landmarks", tmp_path / "a.csv", tmp_path / "b.csv", "-o", saved).code == 0
        np.testing.assert_allclose(apply(read_placement(saved, mesh_axes), POINTS), base, atol=1e-6)
        if moving == "ras":
            with pytest.raises(InputError, match="does not say whether it is in RAS or LPS"):
                read_placement(saved, None)


def test_markups_keep_their_unit_and_their_unplaced_points(tmp_path):
    points = [{"position": [1000, 2000, 3000]}, {"position": "", "positionStatus": "undefined"}]
    markup = {
        "coordinateSystem": "RAS",
        "coordinateUnits": ["um", "UCUM", "micrometer"],
        "controlPoints": points,
    }
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [markup]}))
    (tmp_path / "a.fcsv").write_text("# CoordinateSystem = 0\na,1,2,3\nb,4,5,6,0,0,0,1,1,1,0,F,,,0,0\n")
    for name in ("a.mrk.json", "a.fcsv"):
        np.testing.assert_array_equal(read_points(tmp_path / name).positions_mm, [[-1, -2, 3], [np.nan] * 3])


def test_point_clouds(tmp_path):
    seen = np.vstack([POINTS, [np.nan] * 3]).astype(np.float32)
    for encoding in (Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED):
        PointCloud.from_xyz_points(np.tile(seen, (9, 1))).save(tmp_path / "a.pcd", encoding)
        np.testing.assert_allclose(
            read_mesh(tmp_path / "a.pcd").vertices_mm, np.tile(POINTS, (9, 1)), atol=1e-4
        )
    normals = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
    np.savetxt(tmp_path / "a.xyz", np.c_[POINTS, normals])
    np.savetxt(tmp_path / "a.pts", np.c_[POINTS, np.full((6, 3), 200)], header="6", comments="")
    names = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    faces = "element face 0\nproperty list uchar int vertex_indices"
    header = f"ply\nformat ascii 1.0\nelement vertex 6\n{names}{faces}\nend_header"
    np.savetxt(tmp_path / "a.ply", np.c_[POINTS, normals], header=header, comments="")
    for name in ("a.xyz", "a.pts", "a.ply"):
        np.testing.assert_allclose(read_points(tmp_path / name).positions_mm, POINTS, atol=1e-4)
        found = read_surface(tmp_path / name).normals
        assert found is None if name == "a.pts" else np.allclose(found, normals, atol=1e-6)


def outwardness(points, centre, middle, normals=None):
    vertices, triangles = sheet_around(points, np.array(centre, float), normals)
    sheet = trimesh.Trimesh(vertices, triangles, process=False)
    radial = trimesh.unitize(sheet.triangles_center - middle)
    return np.average(np.sum(sheet.face_normals * radial, axis=1), weights=sheet.area_faces), sheet.area


def test_a_clouds_surface_faces_out_of_the_tissue():
    random = np.random.default_rng(0)
    rays = trimesh.unitize(random.normal(size=(20_000, 3)))
    ball = rays * random.normal(50, 0.3, (20_000, 1))
    top, bottom, away = rays[:, 2] > 0.5, rays[:, 2] < -0.5, np.array([0, 0, 200])
    cap_mm2 = np.pi * 50**2
    for found in (
        outwardness(ball, (0, 50, 0), 0),
        outwardness(ball[bottom] + away, (0, 0, 150), away),
        outwardness(ball[top], (0, 0, 50), 0, rays[top]),
    ):
        assert found[0] > 0.9 and 0.9 * cap_mm2 < found[1] < 1.5 * cap_mm2
    with pytest.raises(InputError, match="which of its sides"):
        sheet_around(ball[top], np.array([0.0, 0, 50]))


def test_only_padding_is_cut_from_an_stl(tmp_path):
    whole = (CASES / "mesh-formats" / "padded.stl").read_bytes()[:-2]
    for content in (whole + bytes(300), b"solid" + whole[5:] + b"\n", whole[:80] + bytes(4) + whole[84:]):
        (tmp_path / "a.stl").write_bytes(content)
        assert len(read_mesh(tmp_path / "a.stl").triangles) == 320
    (tmp_path / "a.stl").write_bytes(whole + whole[84:184])
    with pytest.raises(InputError):
        read_mesh(tmp_path / "a.stl")


def test_a_model_in_ras_is_turned_and_one_cut_short_is_refused(tmp_path):
    content = (CASES / "mesh-formats" / "model.vtk").read_bytes()
    (tmp_path / "a.vtk").write_bytes(content.replace(b"LPS", b"RAS"))
    assert read_mesh(tmp_path / "a.vtk").vertices_mm.mean(axis=0) == pytest.approx([-30, -20, 0], abs=1e-3)
    for end in (30, 900, len(content) - 40):
        (tmp_path / "a.vtk").write_bytes(content[:end])
        with pytest.raises(InputError, match="cut short"):
            read_mesh(tmp_path / "a.vtk")


@pytest.mark.parametrize(
    ("name", "layout"), [("a.seg.nrrd", "segmentation"), ("a.step", "CAD"), ("a.mrb", "scene")]
)
def test_another_layout_is_named(name, layout):
    with pytest.raises(InputError, match=f"{layout}.*Export its surface"):
        read_mesh(name)
