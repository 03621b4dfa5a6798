"""Poses, landmarks, meshes and needle tips, as labs' programs save them."""

import json
from pathlib import Path

import numpy as np
import pytest

from trocar.formats.meshes import read_mesh

CASES = Path(__file__).parent
TIP_MM, CAMERA_MM = [5, -3, 160], [30, -20, 80]


@pytest.fixture
def run(trocar, monkeypatch):
    def in_case(case, line):
        monkeypatch.chdir(CASES / case)
        result = trocar(*line.split(), "--json")
        return json.loads(result.out) if result.code == 0 else result.err

    return in_case


@pytest.mark.parametrize("file", sorted(path.name for path in (CASES / "pose-layouts").iterdir()))
def test_every_layout_of_poses_gives_the_tip(run, file):
    found = run("pose-layouts", f"calibrate pivot {file}")
    assert found["translation_mm"] == pytest.approx(TIP_MM, abs=1e-3)
    assert found["samples"] == 30
    assert ("left out 5 of 30 poses" in str(found["notes"])) == (file == "ndi_euler.csv")


def test_metres_are_refused_until_they_are_stated(run):
    for line, translation_mm in (
        ("pivot swivel.txt", TIP_MM),
        ("hand-eye hand_m.csv pattern_m.csv", CAMERA_MM),
    ):
        assert "--unit m." in run("pose-metres", f"calibrate {line}")
        found = run("pose-metres", f"calibrate {line} --unit m")
        assert found["translation_mm"] == pytest.approx(translation_mm, abs=0.01)
    assert "--unit m." in run("pose-metres", "calibrate pivot slipping.txt")
    assert "wanders by 18.0 mm" in run("pose-metres", "calibrate pivot slipping.txt --unit m")


def test_a_hand_in_metres_beside_a_camera_in_millimetres(run):
    case = "hand-eye-mixed-units"
    assert "differ in scale by 1000" in run(case, "calibrate hand-eye hand_m.csv pattern_mm.csv")
    for files in ("hand_mm.csv pattern_mm.csv", "hand_m.csv pattern_mm.csv --unit m,mm"):
        assert run(case, f"calibrate hand-eye {files}")["translation_mm"] == pytest.approx(
            CAMERA_MM, abs=0.01
        )


def test_the_same_markups_in_lps_and_ras_give_the_identity(run):
    found = run("slicer-markups", "calibrate landmarks lps.fcsv ras.fcsv")
    np.testing.assert_allclose(found["matrix"], np.eye(4), atol=1e-9)


@pytest.mark.parametrize("file", ["lps.fcsv", "ras.fcsv", "lps5.fcsv", "export.csv", "points.mrk.json"])
def test_each_of_slicers_point_files_is_registered_from_lps(run, file):
    found = run("slicer-markups", f"calibrate landmarks {file} touched.csv")
    expected = [[-1, 0, 0, 100], [0, -1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(found["matrix"], expected, atol=1e-9)
    assert "touched.csv is taken as it stands" in found["notes"][0]


@pytest.mark.parametrize(
    ("file", "triangles"), [("padded.stl", 320), ("model.vtk", 320), ("cloud_nan.ply", 0)]
)
def test_a_ball_in_each_format(file, triangles):
    mesh = read_mesh(CASES / "mesh-formats" / file)
    assert (len(mesh.vertices_mm), len(mesh.triangles)) == (162, triangles)
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices_mm - [30, 20, 0], axis=1), 40, atol=0.01)


def test_a_tip_with_an_empty_cell_is_counted(run, tmp_path):
    found = run("tips-row-dropped", f"vein fit pic.png --tips tips.csv -o {tmp_path / 'out.json'}")
    assert found["picture_width_mm"] == pytest.approx(25.6, abs=0.05)
    assert "(line 2)" in str(found["notes"]) and "7 of 8 tips were used" in str(found["notes"])


@pytest.mark.parametrize(
    ("scales", "option", "cause"),
    [
        ((1, 1, 1e-3, 1e-3), "", "across_m"),
        ((1, 1, 0.1, 0.1), "", "no unit is stated"),
        ((1, 1, 1, 1e-3), "", "mm deep"),
        ((2, 2, 1, 1), "", "outside the picture"),
        ((1, 1, 1, 1), "--spacing 0.2", "own scale is 0.2"),
    ],
)
def test_tips_at_another_scale_are_refused(run, tmp_path, scales, option, cause):
    cells = np.loadtxt(CASES / "tips-row-dropped" / "tips.csv", delimiter=",", skiprows=2) * scales
    np.savetxt(tmp_path / "a.csv", cells, delimiter=",", header="column_px,row_px,across,depth", comments="")
    assert cause in run(
        "tips-row-dropped", f"vein fit pic.png --tips {tmp_path}/a.csv -o {tmp_path}/a.json {option}"
    )
