"""What keeps the head calm on plain or noisy skin, against known answers."""

import cv2
import numpy as np
import pytest

from trocar.vision.forearm.key_frame import KeyFrame
from trocar.vision.forearm.mapping import skin_beyond
from trocar.vision.forearm.tracking import MotionFilter

SIDE, INSIDE = 128, np.s_[16:-16, 16:-16]
COLUMNS, ROWS = np.meshgrid(np.arange(SIDE), np.arange(SIDE))
MARKS_PX = np.c_[COLUMNS[::8, ::8].ravel(), ROWS[::8, ::8].ravel()].astype(float)


def skin(shift_px):
    return np.float32(np.sin((COLUMNS - shift_px[0]) / 3) * np.cos((ROWS - shift_px[1]) / 4))


def test_sixteen_shifted_frames_leave_a_quarter_of_the_noise_and_then_it_cannot_creep():
    rng, key = np.random.default_rng(0), KeyFrame(SIDE)
    key.begin(skin((0, 0)) + rng.standard_normal((SIDE, SIDE), np.float32))
    for shift_px in rng.integers(-5, 6, (15, 2)):
        key.add(skin(shift_px) + rng.standard_normal((SIDE, SIDE), np.float32), MARKS_PX, MARKS_PX + shift_px)
    assert (key.picture - skin((0, 0)))[INSIDE].std() == pytest.approx(0.25, rel=0.05)
    full = key.picture.copy()
    key.add(skin((3, 0)), MARKS_PX, MARKS_PX)
    assert (key.picture == full).all()


def test_a_new_key_takes_over_the_last_where_that_has_moved_and_shows_what_has_come_into_view():
    key, shift_px = KeyFrame(SIDE), np.array([9.3, -2.6])
    key.begin(skin((0, 0)))
    key.move_to(skin(shift_px) + 1, MARKS_PX, MARKS_PX + shift_px)
    brighter = key.picture - skin(shift_px)
    assert brighter[INSIDE] == pytest.approx(0.5, abs=0.02)
    assert brighter[:, :8] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("turns", range(4))
def test_the_skin_beyond_the_view_continues_a_sloping_arm(turns):
    arm = np.rot90((np.abs(ROWS - 63.5) < 30) & (COLUMNS >= 8) & (COLUMNS < 100), turns)
    pixels = cv2.findNonZero(np.uint8(arm)).reshape(-1, 2)
    skin_mm = np.c_[pixels, 150 + pixels @ (0.1, 0.2)]
    beyond_mm = np.concatenate(skin_beyond(skin_mm, pixels, SIDE))
    assert beyond_mm[:, 2] == pytest.approx(150 + beyond_mm[:, :2] @ (0.1, 0.2))
    outwards = skin_mm[:, :2].mean(axis=0) - 63.5
    assert ((beyond_mm[:, :2] - 63.5) @ outwards / np.linalg.norm(outwards)).min() > 55


def test_an_arm_that_ends_within_the_view_has_no_skin_beyond_it():
    pixels = cv2.findNonZero(np.uint8(np.hypot(ROWS - 64, COLUMNS - 64) < 40)).reshape(-1, 2)
    assert skin_beyond(np.c_[pixels, np.full(len(pixels), 150.0)], pixels, SIDE) == []


def test_the_forecast_of_a_calm_arm_shakes_less_with_the_same_noise():
    def shaking(liveliness):
        rng, motion, forecasts = np.random.default_rng(0), MotionFilter(np.zeros(6), 0.0, 1.0), []
        for time_s in np.arange(1, 300) * 0.06:
            motion.update(rng.normal(0, 0.05, 6), time_s, liveliness=liveliness)
            forecasts.append(motion.at(time_s + 0.1)[0])
        return np.diff(forecasts[50:]).std()

    assert shaking(0.1) < 0.6 * shaking(1.0)
