import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree
from vision import painted

from trocar import vision
from trocar.formats.images import read_image, write_image
from trocar.formats.meshes import read_mesh
from trocar.formats.stereo_calibration import Rectification, StereoCalibration


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    left, right = painted.raw_views_of_plane()
    a, b = painted.shifted_pair(12, 240, 320)
    images = {"left.png": left, "right.png": right, "half.png": left[::2, ::2], "black.png": 0 * left}
    for name, image in (images | {"a.tif": a, "b.tif": b}).items():
        write_image(folder / name, image)
    np.savez(folder / "cameras.npz", **painted.CAMERAS)
    np.savez(folder / "sized.npz", **painted.CAMERAS, image_size=[640, 480])
    np.savez(folder / "tilted.npz", **painted.CAMERAS | {"R": np.array([0.06, 0, 0])})
    return folder


@pytest.fixture
def rig(inputs, tmp_path, monkeypatch):
    """Those files, in the working folder."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path, dirs_exist_ok=True))


def test_raw_images_of_a_plane_give_that_plane(trocar, rig):
    result = trocar(
        *("stereo", "left.png", "right.png", "--calibration", "cameras.npz", "-o", "plane.ply", "--json"),
        *("--depth", "depth.tif", "--confidence", "sure.npy", "--image", "view.png"),
    )
    mesh, figures = trimesh.load("plane.ply", process=False), json.loads(result.out)
    errors_mm = mesh.vertices @ painted.PLANE_NORMAL - painted.PLANE_DISTANCE_MM
    assert np.abs(errors_mm).mean() < 0.15
    assert np.abs(errors_mm).max() < 2.5
    assert (mesh.face_normals @ painted.PLANE_NORMAL).mean() < -0.98
    assert figures["triangles"] == len(mesh.faces) > 0.75 * 320 * 240 / 2
    assert figures["baseline_mm"] == pytest.approx(np.linalg.norm(painted.CAMERAS["T"]))
    assert any("states no unit, and was read as mm" in note for note in figures["notes"])
    depth = read_image("depth.tif")
    np.testing.assert_array_equal(np.isfinite(depth), np.load("sure.npy") >= 0.5)
    assert depth[120, 160] == pytest.approx(62, abs=1)
    assert read_image("view.png").shape == (240, 320, 3)


def test_the_mesh_is_manifold_and_never_bridges_an_occlusion():
    left, right, _ = painted.card_before_wall(near=30, far=20)
    cv2.circle(left, (60, 80), 1, (255, 255, 255), -1)
    first = np.array([[300.0, 0, 120, 0], [0, 300, 80, 0], [0, 0, 1, 0]])
    second = first - np.outer([1500, 0, 0], [0, 0, 0, 1])
    calibration = StereoCalibration((), None, Rectification((np.eye(3), np.eye(3)), (first, second)))
    frame = vision.StereoCamera(calibration).reconstruct(left, right)
    vertices, triangles, _ = frame.surface()
    depths = vertices[:, 2][triangles]
    on_card, on_wall = ((np.abs(1500 / depths - shift) < 2).all(axis=1) for shift in (30, 20))
    assert (on_card | on_wall).all()
    assert min(on_card.sum(), on_wall.sum()) > 2000

    pixels = np.rint(300 * vertices[:, :2] / vertices[:, 2:] + [120, 80])
    assert not ((np.abs(pixels - [115, 80]) < [3, 30]).all(axis=1)).any()
    assert frame.confidence[80, 60] == 0
    assert (pixels == [60, 80]).all(axis=1).any()

    edges, uses = np.unique(trimesh.Trimesh(vertices, triangles).edges_sorted, axis=0, return_counts=True)
    assert uses.max() == 2
    assert np.bincount(edges[uses == 1].ravel()).max() == 2


@pytest.mark.parametrize("join", [np.hstack, np.vstack])
def test_one_frame_that_holds_both_eyes(trocar, tmp_path, join):
    pair = painted.shifted_pair(9.5)
    write_image(tmp_path / "both.png", join(pair).astype(np.uint16) * 16)
    assert trocar("stereo", tmp_path / "both.png", "-o", tmp_path / "d.pfm").code == 0
    found = cv2.imread(str(tmp_path / "d.pfm"), cv2.IMREAD_UNCHANGED)
    assert found.shape == (160, 240)
    assert np.median(found) == pytest.approx(9.5, abs=0.1)


def test_a_video_gives_a_file_for_each_frame_and_survives_a_dark_one(trocar, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (480, 160))
    for shift in (8, None, 16):
        video.write(np.hstack(painted.shifted_pair(shift or 0)) * np.uint8(shift is not None))
    video.release()
    result = trocar("stereo", tmp_path / "clip.avi", "-o", tmp_path / "out" / "d.pfm", "--json")
    assert [row["trusted_share"] > 0.8 for row in json.loads(result.out)["each_frame"]] == [True, False, True]
    assert np.median(read_image(tmp_path / "out" / "d_000002.pfm")) == pytest.approx(16, abs=0.2)
    trocar("stereo", tmp_path / "clip.avi", "--frame", 0, "-o", tmp_path / "one.pfm")
    assert np.median(read_image(tmp_path / "one.pfm")) == pytest.approx(8, abs=0.2)
    assert "no frame 3" in trocar("stereo", tmp_path / "clip.avi", "--frame", 3, "-o", tmp_path / "x.pfm").err


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("right/2.png").write_bytes(b"cut"), "2.png: this is not an image"),
        (lambda: write_image("right/2.png", np.zeros((20, 20), np.uint8)), "differ in size"),
        (lambda: Path("d_000002.pfm").mkdir(), "not a file"),
    ],
)
def test_a_frame_that_fails_keeps_those_before_it_and_stops_those_after(
    trocar, tmp_path, monkeypatch, spoil, cause
):
    monkeypatch.chdir(tmp_path)
    for number in range(5):
        for eye, image in zip(("left", "right"), painted.shifted_pair(5 + number, 48, 96), strict=True):
            write_image(f"{eye}/{number}.png", image)
    spoil()
    result = trocar("stereo", "left", "right", "-o", "d.pfm")
    assert result.code == 2 and cause in result.err
    saved = [np.median(read_image(file)) for file in sorted(tmp_path.glob("*.pfm")) if file.is_file()]
    assert saved == pytest.approx([5, 6], abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("left.png right.png -o out.pfm", "left.png and right.png: the pair is not rectified"),
        ("left.png half.png -o out.pfm", "differ in size"),
        ("right.png left.png --calibration cameras.npz -o out.ply", "swapped"),
        ("half.png half.png --calibration cameras.npz -o out.ply", "another resolution"),
        ("left.png right.png --calibration sized.npz -o out.ply", "another resolution, 640x480"),
        ("left.png right.png --calibration tilted.npz -o out.ply", "leaves the pair unrectified"),
        ("a.tif b.tif --calibration cameras.npz -o out.ply", "rectified already"),
        ("a.tif b.tif -o out.ply", "need the cameras' calibration"),
        ("a.tif b.tif -o out.pfm --depth z.pfm", "need the cameras' calibration"),
        ("a.tif b.tif -o out.pfm --max-disparity 8", "about 12 px, beyond the largest allowed"),
        ("a.tif b.tif -o a.tif", "overwrite"),
        ("a.tif b.tif -o out.pfm --confidence out.pfm", "same name"),
        ("a.tif b.tif -o out.doc", "Use one of"),
        ("a.tif b.tif -o out.pfm --method semi", "Choose from"),
        ("a.tif b.tif -o out.pfm --model net.onnx", "uses no model"),
        ("a.tif black.png -o out.pfm", "0% of the left image was found"),
        ("a.tif missing.png -o out.pfm", "missing.png: cannot read"),
        ("a.tif . -o out.pfm", "ends after 1 frames"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(trocar, rig, tmp_path, arguments, cause):
    before = set(tmp_path.iterdir())
    result = trocar("stereo", *arguments.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert set(tmp_path.iterdir()) == before or "ends after" in cause


@pytest.mark.parametrize(("kind", "stored"), [("_raw", True), ("_raw", False), ("", True)])
def test_the_real_surface_lies_on_the_ct(trocar, data, tmp_path, kind, stored):
    """Raw or rectified, by the file's rectification or ours, the mesh is in the raw left camera's frame."""
    folder = data / "stereo" / "stereo-opencas-ct"
    cameras = json.loads((folder / "calibration.json").read_text())
    kept = {name: value for name, value in cameras.items() if stored or name not in ("R1", "R2", "P1", "P2")}
    (tmp_path / "cameras.json").write_text(json.dumps(kept))
    eyes = [folder / f"{eye}{kind}.png" for eye in ("left", "right")]
    assert (
        trocar("stereo", *eyes, "--calibration", tmp_path / "cameras.json", "-o", tmp_path / "s.ply").code
        == 0
    )

    truth = read_image(folder / "disp_left.png") / 256
    rows, columns = np.nonzero(truth)
    rays = np.column_stack([(columns - 360) / 450, (rows - 305) / 450, np.ones(len(rows))])
    ct_points = rays * (1969.02 / truth[rows, columns])[:, None] @ np.array(cameras["R1"])
    distances_mm, _ = cKDTree(read_mesh(tmp_path / "s.ply").vertices_mm, balanced_tree=False).query(ct_points)
    assert distances_mm.mean() < 0.4
    assert (distances_mm < 1).mean() > 0.95


def test_a_real_unrectified_pair_needs_its_calibration(trocar, data, tmp_path):
    folder = data / "stereo" / "structured-light-bag"
    command = ("stereo", folder / "left/44.jpg", folder / "right/44.jpg", "-o", tmp_path / "d.pfm")
    assert "not rectified" in trocar(*command).err
    assert trocar(*command, "--calibration", folder / "calibration.json").code == 0
