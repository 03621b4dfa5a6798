"""`fit`, `load`, `predict` and `plot`, against a known mirrored scale."""

import numpy as np
import onnx
import polars as pl
import pytest

from trocar.core.errors import InputError
from trocar.procedures import build_guide, vein
from trocar.vision.vessels import segmenter
from trocar.vision.vessels.intervals import STREAMED
from trocar.vision.vessels.networks import SHIPPED

PICTURE = np.zeros((200, 300), np.uint8)
PIXELS = np.random.default_rng(0).uniform(20, 180, (9, 2))
ROWS = np.c_[PIXELS, 12 - 0.1 * PIXELS[:, 0], 0.08 * PIXELS[:, 1]]
TIPS = dict(zip(("column_px", "row_px", "across_mm", "depth_mm"), ROWS.T, strict=True))


@pytest.mark.parametrize("tips", [TIPS, pl.DataFrame(TIPS), ROWS, ROWS.tolist()])
def test_any_table_of_tips_gives_the_places_of_pixels(tips):
    head = vein.fit(PICTURE, tips=tips)
    for pixels in ([100, 50], {"row_px": [50], "column_px": [100]}):
        assert head.predict(pixels).row(0, named=True) == pytest.approx(
            {"column_px": 100, "row_px": 50, "across_mm": 2, "depth_mm": 4}
        )


def test_the_verdict_goes_by_the_error_of_tips_left_out():
    scattered = ROWS + np.random.default_rng(1).normal(0, 0.17, ROWS.shape) * (0, 0, 1, 1)
    good, bad = (vein.fit(PICTURE, tips=tips).report().verdict for tips in (ROWS, scattered))
    assert (good.good, bad.good, "Mark the tips again" in str(bad)) == (True, False, True)


def test_the_model_setting_is_found_beside_the_rig_file_and_must_have_bounds(tmp_path, monkeypatch):
    head, settings = vein.fit(PICTURE, spacing=0.1), {"mode": "advice", "model": "lab.onnx"}
    guide = build_guide(head, settings, file=tmp_path / "rig.toml")  # A replay needs no network.
    with pytest.raises(InputError, match="no such file"):
        guide.perception()
    network = onnx.load(SHIPPED["us"])
    kept = [each for each in network.metadata_props if each.key == "trocar.modality"]
    onnx.helper.set_model_props(network, {each.key: each.value for each in kept})
    onnx.save(network, tmp_path / "lab.onnx")
    with pytest.raises(InputError, match="errors have not been measured"):
        guide.perception()
    monkeypatch.setattr(segmenter, "multiples_for", lambda *_: (STREAMED["us"],) * 2)
    assert guide.perception()._ultrasound._network._network.path == tmp_path / "lab.onnx"


def test_a_saved_head_predicts_plots_and_guides(tmp_path):
    hand_eye = np.eye(4)
    hand_eye[2, 3] = -140
    fitted = vein.fit(PICTURE, tips=TIPS, cameras=(320, 256, 360, 24, 200), hand_eye=hand_eye)
    fitted.save(tmp_path / "head.json")
    loaded = vein.load(tmp_path / "head.json")
    assert loaded.predict(PIXELS).equals(fitted.predict(PIXELS))
    assert loaded.parameters["cameras"]["shape"] == [256, 320]
    np.testing.assert_allclose(loaded.plot().axes[0].collections[0].get_offsets(), ROWS[:, 2:])
    assert "needle_target" in [port.name for port in build_guide(loaded, {}).outputs]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (pl.DataFrame(TIPS), {}, "not a picture"),
        (PICTURE, {}, "scale is unknown"),
        (PICTURE, {"tips": PIXELS}, "2 columns"),
        (PICTURE, {"tips": {"column_px": [1.0]}}, "row_px"),
        (PICTURE, {"spacing": 0.1, "hand_eye": np.eye(4)}, "go together"),
        (PICTURE, {"spacing": 0.1, "cameras": (256, 256), "hand_eye": np.eye(4)}, "five numbers"),
    ],
)
def test_wrong_input_is_named(data, options, cause):
    with pytest.raises(InputError, match=cause):
        vein.fit(data, **options)
