"""`trocar scan` with 3D Slicer's files and point clouds."""

import json
from pathlib import Path

import numpy as np
import pytest
from formats.labs import ARM
from sweeps import pose

from trocar.core.calibration import Calibration
from trocar.core.frames import apply
from trocar.formats.tables import read_table
from trocar.procedures.scan import Site

BALLS = Path(__file__).parent / "mesh-formats"
MIDDLE_MM, TURNED = np.array([30, 20, 0]), np.array([-1, -1, 1])


def markups(path, points):
    listed = [{"position": point} for point in np.array(points, float).tolist()]
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": listed}]}))
    return path


@pytest.mark.parametrize("file", ["padded.stl", "model.vtk", "cloud_nan.ply"])
def test_the_probe_follows_a_curve_on_the_outside_of_each_ball(tmp_path, trocar, file):
    ends = np.array([[26, 17, 39], [33, 24, 39]])
    curve, log = markups(tmp_path / "curve.mrk.json", ends), tmp_path / "out.csv"
    words = ("--center", "30,20,40", "--radius", 12, "--path", curve, "-o", log)
    result = trocar("scan", "simulate", BALLS / file, *words)
    assert result.code == 0, result.err
    assert ("1 of 163 points are missing" in result.out) == (file == "cloud_nan.ply")
    table = read_table(log)
    swept = table.numbers(["x_mm", "y_mm", "z_mm", "axis_z"])[np.array(table.text("phase")) == "sweep"]
    np.testing.assert_allclose(swept[[0, -1], :2], ends[:, :2], atol=1.5)
    assert (swept[:, 3] > 0.9).all()


def test_the_same_site_comes_of_lps_and_ras(tmp_path, trocar, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (BALLS / "model.vtk").read_text().replace("LPS", "RAS").split("\n")
    lines[5:167] = [" ".join(map(str, row)) for row in np.loadtxt(lines[5:167]) * TURNED]
    Path("ras.vtk").write_text("\n".join(lines))
    points, placing = MIDDLE_MM + 40 * np.vstack([np.eye(3), -np.eye(3)[0]]), pose((470, -20, 90))
    np.savetxt("touched.txt", apply(placing, points))
    trocar("calibrate", "landmarks", markups(Path("a.mrk.json"), points), "touched.txt", "-o", "placing.json")
    markups(Path("centre.mrk.json"), [[30, 20, 40]])
    for number, (mesh, centre, ball) in enumerate(
        [
            (BALLS / "model.vtk", "ras:-30,-20,40", "48,20,36,2"),
            ("ras.vtk", "-30,-20,40", "-48,-20,36,2"),
            ("ras.vtk", "centre.mrk.json", "lps:48,20,36,2"),
        ]
    ):
        words = f"--center {centre} --keep-out {ball} --radius 20 --mesh-to-base placing.json {ARM}"
        result = trocar("scan", "fit", mesh, *words.split(), "-o", "site.json", "--rig", f"{number}.toml")
        assert result.code == 0, result.err
        surface = Calibration.load("site.json", "scan").parameters_as(Site).surface()
        assert surface.survey([0.0, 0.0]).points_mm == pytest.approx([500, 0, 130], abs=1)
        assert Path(f"{number}.toml").read_text() == Path("0.toml").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("u,v\n0,0\n0.005,0.002\n", "as in u_m"),
        ("r,a,s\n-30,-20,40\n30,20,40\n", "line 3: this point is off"),
    ],
)
def test_a_path_in_metres_or_off_the_surface_is_refused(tmp_path, trocar, content, cause):
    (tmp_path / "a.csv").write_text(content)
    words = ("--center", "30,20,40", "--radius", 12, "--path", tmp_path / "a.csv", "-o", tmp_path / "out.csv")
    assert cause in trocar("scan", "simulate", BALLS / "model.vtk", *words).err
