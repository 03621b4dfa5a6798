import numpy as np

from trocar.studies.experiments.scan_stereo import CHANGES, run
from trocar.vision.stereo import METHODS


def test_changes_clip_and_touch_only_the_eyes_they_name():
    eye = np.array([[20, 100, 180]], np.uint8)
    assert [part.tolist() for part in CHANGES["darker"].apply(eye, eye)] == [[[0, 50, 130]]] * 2
    assert [part.tolist() for part in CHANGES["right eye harsh"].apply(eye, eye)] == [
        eye.tolist(),
        [[0, 100, 255]],
    ]


def test_every_method_is_scored_under_every_change(tmp_path):
    report = run(seed=1, scenes=2)
    errors_px = {row["method"]: row["error_px"] for row in report.tables["methods"]}
    assert set(errors_px) == {*METHODS, "OpenCV SGBM"}
    assert max(errors_px["structured-light"], errors_px["stripes-only"]) < min(0.7, errors_px["OpenCV SGBM"])
    assert [row["change"] for row in report.tables["error_px_by_change"]] == list(CHANGES)
    report.save_html(tmp_path / "study.html")
    assert "image/png" in (tmp_path / "study.html").read_text()
