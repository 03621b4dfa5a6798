"""Files to and from 3D Slicer's own libraries. `make slicer` installs them (800 MB) and runs this."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from sweeps import pose

from trocar.core.frames import apply
from trocar.formats.marked_points import write_markups
from trocar.formats.masks import read_drawings
from trocar.formats.meshes import Mesh, read_mesh, write_mesh
from trocar.formats.points import read_points
from trocar.formats.tool_calibration import read_placement, read_transform
from trocar.formats.volumes import Volume, write_volume
from trocar.phantoms.rendering.lesions import lesion_volume
from trocar.ultrasound.outline_files import outline_file

CASES = Path(__file__).parents[1] / "cases"
TURNED = np.array([-1, -1, 1])


def slicer(*arguments):
    command = [os.environ["SLICER_PYTHON"], Path(__file__).with_name("peer.py"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slicer")


@pytest.fixture(scope="module")
def shown(folder):
    """What Slicer shows of the files that it saved in the folder."""
    return slicer("write", folder)


def test_we_read_its_markups(folder, shown):
    expected = np.insert(np.array(shown["points"], float) * TURNED, 2, np.nan, axis=0)
    files = [file for file in folder.glob("points_*") if "schema" not in file.name]
    assert len(files) == 6
    for file in files:
        np.testing.assert_allclose(read_points(file).positions_mm, expected, err_msg=file.name)


def test_we_read_its_models(folder, shown):
    files = [file for file in (*folder.glob("model_*"), *folder.glob("plain_*")) if file.suffix != ".mtl"]
    assert len(files) == 20 + 36
    for file in files:
        vertices, triangles, _ = read_mesh(file)
        vertices = vertices - np.array([10, 20, 30]) * (TURNED if file.name.startswith("model") else 1)
        np.testing.assert_allclose(np.linalg.norm(vertices, axis=1), 25, atol=1e-3, err_msg=file.name)
        volume_mm3 = np.linalg.det(vertices[triangles]).sum() / 6
        assert volume_mm3 == pytest.approx(shown["volume_mm3"], rel=1e-4), file.name


@pytest.mark.parametrize("suffix", ["tfm", "txt", "h5"])
def test_we_read_its_transforms(folder, shown, suffix):
    file, points = folder / f"transform.{suffix}", np.array(shown["points"])
    moved = apply(np.array(shown["matrix"]), points)
    np.testing.assert_allclose(read_transform(file), shown["matrix"], atol=1e-9)
    np.testing.assert_allclose(apply(read_placement(file, "LPS"), points * TURNED), moved * TURNED)
    np.testing.assert_allclose(apply(read_placement(f"{file}:ras", "LPS"), points * TURNED), moved)


@pytest.mark.parametrize("name", ["apart", "overlapping"])
def test_we_read_its_segmentations(folder, shown, name):
    (drawing,) = read_drawings(folder / f"{name}.seg.nrrd")
    expected = np.full((30, 40), "", object)
    for label, top, bottom, first, last in reversed(shown["boxes"][name]):  # The smaller shows.
        expected[top:bottom, first:last] = label
    found = np.full((30, 40), "", object)
    for value, label in drawing.names.items():
        found[tuple((np.argwhere(drawing.values == value) + drawing.corner).T)] = label
    np.testing.assert_array_equal(found, expected)


def test_it_reads_our_surfaces_and_volumes_where_we_mean_them(tmp_path):
    corners, files = np.array([[10.0, 20, 30], [40, 20, 30], [10, 50, 35]]), []
    voxels, index_to_mm = (
        np.zeros((4, 5, 6), np.uint8),
        pose((7, 8, 9), (0.2, 0.3, 0.4)) @ np.diag([1, 2, 3, 1]),
    )
    voxels[1, 2, 3] = 255
    for name in ("a.ply", "a.stl", "a.obj", "a.mha", "a.nrrd"):
        files.append(tmp_path / name)
        if len(files) <= 3:
            write_mesh(files[-1], Mesh(corners, np.array([[0, 1, 2]])))
        else:
            write_volume(files[-1], Volume(voxels, index_to_mm))
    found = slicer("read", *files)
    np.testing.assert_allclose(found[:3], [corners * TURNED] * 3)
    np.testing.assert_allclose(found[3:], [apply(index_to_mm, np.array([3, 2, 1])) * TURNED] * 2, atol=1e-6)


def test_it_reads_our_calibrations(folder, shown, tmp_path, trocar):
    matrix, files = np.array(shown["matrix"]), [tmp_path / "landmarks.tfm", tmp_path / "tip.tfm"]
    moved = np.insert(apply(matrix, np.array(shown["points"])), 2, 0, axis=0)
    np.savetxt(tmp_path / "moved.csv", moved, delimiter=",", header="r,a,s", comments="")
    trocar("calibrate", "landmarks", folder / "points_lps.mrk.json", tmp_path / "moved.csv", "-o", files[0])
    trocar("calibrate", "pivot", CASES / "pose-layouts" / "stacked.txt", "-o", files[1])
    np.testing.assert_allclose(slicer("read", *files), [matrix, pose((5, -3, 160))], atol=1e-3)
    np.testing.assert_allclose(read_transform(files[1]), pose((5, -3, 160)), atol=1e-3)


def test_it_shows_our_outlines_on_the_lesion(tmp_path):
    lesion, names = lesion_volume(4), ("lesion.seg.nrrd", "lesion.stl", "lesion.ply")
    write_volume(tmp_path / "liver.mha", lesion.volume)
    for name in names:
        outline_file(tmp_path / "liver.mha", tmp_path / name, at=lesion.centre_mm + 2)
    write_markups(tmp_path / "line.mrk.json", lesion.edge_mm[:5], [""] * 5, "Curve")
    files = (tmp_path / name for name in (*names, "lesion.mrk.json", "line.mrk.json"))
    mask, stl, ply, centre, line = slicer("read", *files)
    for shown in (mask, np.mean(stl, axis=0), np.mean(ply, axis=0), *centre["Fiducial"]):
        np.testing.assert_allclose(shown, lesion.centre_mm * TURNED, atol=0.5)
    np.testing.assert_allclose(line["Curve"], lesion.edge_mm[:5] * TURNED, atol=1e-3)


def test_it_shows_a_pictures_outline_on_the_picture(tmp_path):
    from_centre = np.hypot(*(np.indices((200, 300)) - np.array([70, 190])[:, None, None]))
    picture = np.where(from_centre < 25, 30, 120).astype(np.uint8)
    picture[70, 190] = 255
    image = SimpleITK.GetImageFromArray(picture)  # These libraries come without Slicer's PNG reader.
    image.SetSpacing((0.3, 0.4))
    image.SetOrigin((12, -7))
    SimpleITK.WriteImage(image, tmp_path / "liver.mha")
    outline_file(tmp_path / "liver.mha", tmp_path / "lesion.seg.nrrd", box=[165, 45, 215, 95])
    files = (tmp_path / name for name in ("liver.mha", "lesion.seg.nrrd", "lesion.mrk.json"))
    brightest, mask, centre = slicer("read", *files)
    np.testing.assert_allclose([mask, *centre["Fiducial"]], [brightest] * 2, atol=0.3)
