import cv2
import numpy as np
import pytest

from trocar import vision
from trocar.vision.overlay import overlay


def captioned(image, quality):
    image = image.copy()
    for row, colour, thickness in ((170, (0, 220, 220), 2), (280, (200, 200, 200), 1), (390, (255,) * 3, 2)):
        cv2.putText(image, "Arm 2  Bipolar 30 W", (150, row), 0, 1.0, colour, thickness)
    if quality:
        return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)
    return image


@pytest.mark.parametrize("quality", [None, 90])
@pytest.mark.parametrize("raw", ["", "_raw"])
def test_text_over_both_eyes_is_not_measured_as_tissue(data, raw, quality):
    folder = data / "stereo/stereo-opencas-ct"
    calibration = vision.read_stereo_calibration(folder / "calibration.json") if raw else None
    pair = [cv2.imread(folder / f"{eye}{raw}.png") for eye in ("left", "right")]
    clean = vision.StereoCamera(calibration).reconstruct(*pair)
    frame = vision.StereoCamera(calibration).reconstruct(*(captioned(eye, quality) for eye in pair))
    trusted = np.minimum(clean.confidence, frame.confidence) >= 0.5
    assert np.mean(np.abs(frame.disparity - clean.disparity)[trusted] > 3) < 0.002
    assert frame.trusted_share > 0.7 * clean.trusted_share


def test_none_is_found_in_real_surgery(data):
    paths = sorted(data.glob("stereo/stereo-hamlyn-invivo/*/*_left.jpg"))[::4]
    assert paths
    for path in paths:
        assert overlay(cv2.imread(path), cv2.imread(str(path).replace("_left", "_right"))) is None
