import json

import cv2
import numpy as np
import pytest

from trocar.vision.vessels.perfusion import outside_perfused_tissue
from trocar.vision.vessels.regions import Regions, Rules


@pytest.mark.parametrize(
    ("patches", "speed", "confidence", "kept"),
    [(6, 200, 0.8, False), (3, 200, 0.8, True), (6, 90, 0.8, True), (6, 200, 0.95, True)],
    ids=["twigs", "a bundle", "weak flow", "a sure outline"],
)
def test_only_many_patches_of_strong_flow_make_a_doubtful_outline_tissue(patches, speed, confidence, kept):
    probability, flow = np.zeros((96, 96), np.float32), np.zeros((96, 96), np.uint8)
    probability[20:50, 10:70], probability[70:85, 30:45] = confidence, 0.8
    flow[25:45, 15 : 15 + 8 * patches : 8] = flow[72:83, 32:43] = speed
    found = Regions(probability, Rules(0.5, 0.7, 4e-4, True)).found
    rows = sorted(round(one.centre[1], -1) for one in outside_perfused_tissue(found, probability, flow))
    assert rows == ([30, 80] if kept else [80])
    flow[::4, ::4] = speed  # Noise all over explains the patches.
    assert len(outside_perfused_tissue(found, probability, flow)) == 2


def segment(trocar, data, name, output, *options):
    file = data / "recordings" / "dicom_ultrasound" / name
    result = json.loads(
        trocar("vein", "segment", file, "--modality", "us", "-o", output, "--json", *options).out
    )
    return cv2.imread(str(output / f"{file.stem}.png"), cv2.IMREAD_GRAYSCALE), " ".join(result["notes"])


def test_real_lymph_nodes_in_power_doppler_get_a_reason_and_no_vessel(trocar, tmp_path, data):
    mask, notes = segment(trocar, data, "US1_J2KR.dcm", tmp_path)
    assert not mask.any()
    assert "lymph node" in notes
    assert segment(trocar, data, "US1_J2KR.dcm", tmp_path, "--any-probe")[0].any()


def test_real_lumens_in_colour_doppler_are_outlined(trocar, tmp_path, data):
    mask, _ = segment(trocar, data, "color-pl.dcm", tmp_path)
    assert mask[[35, 97], [120, 136]].all()
    assert mask.astype(bool).mean() < 0.15
