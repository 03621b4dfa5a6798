import json

import cv2
import numpy as np
import pytest

from trocar.core.errors import InputError
from trocar.formats.images import read_image, write_image
from trocar.formats.marked_points import read_point
from trocar.training.outlines.lesions import dice, hints, split_lesions
from trocar.training.outlines.tasks import edge_task
from trocar.training.trainer import Budget, train
from trocar.ultrasound.outline_pictures import filled, outline_picture
from trocar.ultrasound.outline_rays import FROM_BOX, without_marks
from trocar.ultrasound.outline_sizes import shape_of

MASS = cv2.ellipse(np.zeros((300, 448), np.uint8), (260, 140), (50, 26), 40, 0, 360, 1, -1) > 0
BOX = np.array([218, 102, 302, 178])
SPECKLE = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 35, MASS.shape), (0, 0), 1.2, sigmaY=0.7)
PICTURE = (cv2.GaussianBlur(np.where(MASS, 60.0, 115), (0, 0), 1.5) + SPECKLE).clip(0, 255).astype(np.uint8)


def overlap(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def lesions(data):
    return split_lesions(data)


def test_a_polygon_has_the_closed_form_sizes_and_fills_its_own_area():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    corners = np.column_stack([30 * np.cos(angles), 12 * np.sin(angles)]) @ [[0.8, 0.6], [-0.6, 0.8]] + [
        50.3,
        40.6,
    ]
    centre, diameters, area = shape_of(corners)
    assert (*centre, *diameters, area) == pytest.approx((50.3, 40.6, 60, 24, np.pi * 360), rel=1e-3)
    mask = filled(corners, (90, 100))
    assert mask.sum() == pytest.approx(area, rel=0.015)
    assert np.argwhere(mask).mean(axis=0) == pytest.approx([40.6, 50.3], abs=0.1)


@pytest.mark.parametrize(
    "hint", [{"box": BOX}, {"box": BOX + np.array([-6, -4, 3, 7])}, {"at": (268, 144)}], ids=str
)
def test_a_slanted_mass_is_outlined(hint):
    assert overlap(outline_picture(PICTURE, **hint).mask, MASS) > 0.85


def test_the_size_depth_and_colour_of_the_file_and_calipers_hardly_matter():
    plain, marked = outline_picture(PICTURE, box=BOX).mask, PICTURE.copy()
    for place in ((222, 108), (298, 172), (277, 120), (243, 160)):
        cv2.drawMarker(marked, place, 255, cv2.MARKER_CROSS, 9)
    assert without_marks(marked / np.float32(255)).max() < 0.75
    for picture in (marked, np.dstack([PICTURE] * 3), PICTURE.astype(np.uint16) * 16):
        assert overlap(outline_picture(picture, box=BOX).mask, plain) > 0.97
    large = outline_picture(np.kron(PICTURE, np.ones((3, 3), np.uint8)), box=3 * BOX + [0, 0, 2, 2])
    assert overlap(large.mask[1::3, 1::3], plain) > 0.99


def test_real_held_out_masses_are_outlined_better_than_by_the_ellipse_in_the_box(lesions):
    scores = []
    for lesion in lesions[1]:
        box = hints(lesion, np.random.default_rng(0))["tight box"]
        offsets = (np.moveaxis(np.indices(lesion.mask.shape)[::-1], 0, -1) - box.mean(axis=0)) / np.ptp(
            box, axis=0
        )
        mask = outline_picture(lesion.picture, box=box + np.array([[0.5], [-0.5]])).mask
        scores.append([dice(mask, lesion), dice((offsets**2).sum(axis=-1) <= 1 / 4, lesion)])
    ours, ellipse = np.mean(scores, axis=0)
    assert ours > ellipse


def test_the_recipe_learns(lesions):
    losses = train(edge_task(FROM_BOX, lesions[0]), Budget(20, learning_rate=0.01)).losses
    assert np.mean(losses[-5:]) < 0.8 * losses[0]


def test_the_command_gives_millimetres_only_with_a_scale_and_no_target(trocar, tmp_path):
    write_image(tmp_path / "liver.png", PICTURE)
    words = (
        "outline",
        tmp_path / "liver.png",
        "--box",
        "218,102,302,178",
        "-o",
        tmp_path / "mass.png",
        "--json",
    )
    unscaled, scaled = (json.loads(trocar(*words, *more).out) for more in ([], ["--spacing", 0.25]))
    assert unscaled["centre_px"] == pytest.approx([260, 140], abs=2)
    assert (unscaled["long_diameter_mm"], scaled["volume_mm3"]) == (None, None)
    assert "--spacing" in unscaled["bounds"]["long_diameter_mm"]["reason"]
    bounds = scaled["bounds"]["long_diameter_mm"]
    assert bounds["low95"] < 25 < bounds["high95"]
    assert (read_image(tmp_path / "mass.png") > 0).sum() / 16 == pytest.approx(scaled["area_mm2"], rel=0.02)
    with pytest.raises(InputError, match="in a picture"):
        read_point(tmp_path / "mass.mrk.json")


@pytest.mark.parametrize(
    ("picture", "hint", "cause"),
    [
        (PICTURE, {"at": (140, 400)}, "outside the picture"),
        (PICTURE, {"box": (218, 102, 84, 76)}, "not a width and height"),
        (PICTURE, {"box": (218, 102, 219, 178)}, "under 4 pixels"),
        (PICTURE, {"box": BOX, "at": (260, 140)}, "one of"),
        (0 * PICTURE, {"box": BOX}, "blank"),
    ],
)
def test_mistakes_are_named(picture, hint, cause):
    with pytest.raises(InputError, match=cause):
        outline_picture(picture, **hint)
