import json

import cv2
import numpy as np
import pytest
import yaml
from vision.painted import CAMERAS

from trocar.core.errors import InputError
from trocar.formats.stereo_calibration import read_stereo_calibration
from trocar.vision.rectification import Rectifier

LISTS = {name: value.tolist() for name, value in CAMERAS.items()}


def saved(path, values):
    path.write_text(values if isinstance(values, str) else json.dumps(values, indent="\t"))
    return path


def stored_by_opencv(path, values):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in values.items():
        storage.write(name, np.atleast_2d(value) if np.ndim(value) else value)
    storage.release()
    return path


def assert_is_the_rig(calibration):
    expected = [CAMERAS[name] for name in ("K1", "D1", "K2", "D2")]
    for found, value in zip([*calibration.lenses[0], *calibration.lenses[1]], expected, strict=True):
        np.testing.assert_allclose(found, value)
    np.testing.assert_allclose(calibration.left_to_right, np.column_stack([CAMERAS["R"], CAMERAS["T"]]))


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize(
    "names",
    [
        "M1 D1 M2 D2 R T",
        "cameraMatrix1 distCoeffs1 cameraMatrix2 distCoeffs2 R T",
        "mtxL distL mtxR distR Rot Trans",
        "K0 D0 K1 D1 R T",
        "LEFT_K LEFT_D RIGHT_K RIGHT_D rotation translation",
    ],
)
def test_files_that_opencv_writes(tmp_path, suffix, names):
    values = dict(zip(names.split(), CAMERAS.values(), strict=True)) | {
        "image_width": 320,
        "image_height": 240,
    }
    calibration = read_stereo_calibration(stored_by_opencv(tmp_path / f"rig.{suffix}", values))
    assert_is_the_rig(calibration)
    assert calibration.size == (320, 240)


def test_nested_yaml_from_windows_with_a_rotation_vector(tmp_path):
    values = {
        side: {"K": LISTS["K" + eye], "dist": LISTS["D" + eye]}
        for side, eye in (("left", "1"), ("right", "2"))
    }
    values |= {"om": cv2.Rodrigues(CAMERAS["R"])[0].tolist(), "T": LISTS["T"]}
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(values), "utf-16", newline="\r\n")
    assert_is_the_rig(read_stereo_calibration(tmp_path / "rig.yaml"))


def test_intrinsics_and_extrinsics_in_two_files(tmp_path):
    first = stored_by_opencv(tmp_path / "in.yml", {name: CAMERAS[name] for name in ("K1", "D1", "K2", "D2")})
    second = stored_by_opencv(tmp_path / "ex.yml", {name: CAMERAS[name] for name in "RT"})
    assert_is_the_rig(read_stereo_calibration(second, first))
    with pytest.raises(InputError, match="lacks T; it holds K1, D1, K2, D2"):
        read_stereo_calibration(first)


def test_the_two_camera_files_of_ros(tmp_path):
    paths = []
    for side, shift_m in (("left", 0), ("right", -0.12)):
        values = {
            "camera_matrix": CAMERAS["K1"],
            "distortion_coefficients": CAMERAS["D1"],
            "rectification_matrix": np.eye(3),
            "projection_matrix": np.array([300, 0, 160, 300 * shift_m, 0, 300, 120, 0, 0, 0, 1, 0]),
        }
        camera = {name: {"rows": 1, "data": value.ravel().tolist()} for name, value in values.items()}
        camera |= {"image_width": 320, "image_height": 240, "distortion_model": "plumb_bob"}
        paths.append(saved(tmp_path / f"{side}.yaml", yaml.safe_dump(camera)))
    assert Rectifier(read_stereo_calibration(*paths), (320, 240)).baseline_mm == pytest.approx(120)


@pytest.mark.parametrize(
    ("name", "scale", "extra", "unit"),
    [
        ("T", 1e-3, {}, "m"),
        ("T [m]", 1e-3, {}, None),
        ("T", 1 / 25.4, {"T_unit": "inches"}, None),
        ("T_cm", 0.1, {}, None),
        ("T", 0.1, {"units": "CM"}, None),
        ("T", 0.1, {}, "cm"),
    ],
)
def test_the_baselines_unit(tmp_path, name, scale, extra, unit):
    values = {key: value for key, value in LISTS.items() if key != "T"} | {name: list(CAMERAS["T"] * scale)}
    assert_is_the_rig(read_stereo_calibration(saved(tmp_path / "rig.json", values | extra), unit=unit))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LISTS | {"T": [-0.5, 0, 0]}, "T: the unit of the baseline, 0.5, is unclear"),
        (LISTS | {"T": [-0.005, 0, 0]}, "0.005, is unclear.* --unit"),
        (LISTS | {"T": [-5000, 0, 0]}, "unclear"),
        (LISTS | {"T": [-0.005, 0, 0], "unit": "mm"}, "impossible"),
        (LISTS | {"units": "squares"}, "squares"),
        (json.dumps(LISTS)[:-1] + ', "T": [-7, 0, 0]}', "another value"),
        ({"near": LISTS, "far": LISTS}, "several calibrations"),
        ("[image]\nwidth\n640\n", "INI file"),
        (LISTS | {"T": [5, 0, 0]}, "swapped"),
        (LISTS | {"T": [-5, 0, "x"]}, "3 finite numbers"),
        (LISTS | {"K2": CAMERAS["K2"].T.tolist()}, "K2: .* transpose"),
        (LISTS | {"M1": LISTS["K2"]}, "another value"),
        (LISTS | {"R": (2 * CAMERAS["R"]).tolist()}, "not a rotation"),
        (LISTS | {"distortion_model": "equidistant"}, "fisheye"),
        ("", "no named value"),
        ("a: 1\nK1: [1, 2\n", "line 3"),
        ("<opencv_storage><K1>", "not well-formed"),
        ("[" * 2000, "nested too deeply"),
        ("a: &a [*a]", "cannot parse"),
        (" " * 2_000_000, "at most 1 MiB"),
    ],
    ids=range(20),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_stereo_calibration(saved(tmp_path / "rig.json", content))


def test_a_real_endoscope_whose_centres_lie_far_apart(data):
    calibration = read_stereo_calibration(data / "stereo" / "stereo_calibration" / "calibration.yaml")
    assert calibration.lenses[0].matrix[0].tolist() == pytest.approx([1035.308, 0, 596.955], abs=1e-3)
    rectifier = Rectifier(calibration, (1280, 1024))
    assert rectifier.baseline_mm == pytest.approx(4.14346, abs=1e-5)
    assert rectifier.infinity_px == pytest.approx(-91.4, abs=0.5)
    for size in ((640, 512), (1920, 1080), (720, 576)):
        with pytest.raises(InputError, match="another resolution"):
            Rectifier(calibration, size)
