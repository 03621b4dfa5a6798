"""`fit`, `load`, `predict` and `plot`, against a known mirrored scale."""

import numpy as np
import polars as pl
import pytest

from trocar.core.errors import InputError
from trocar.procedures import build_guide, vein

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
