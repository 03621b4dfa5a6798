"""Glints, and following tissue from view to view."""

import cv2
import numpy as np
import pytest

from trocar.vision.following import Follower
from trocar.vision.reconstruction import StereoCamera
from trocar.vision.views import View

X, Y = np.meshgrid(*[np.arange(-30, 30, 0.3)] * 2)
CENTRE = np.array([0, 0, 100.0])


def texture(across_px=0):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, X.shape), (0, 0), 2)
    return np.roll((120 + 80 * noise).astype(np.uint8), across_px, axis=1)


def following(first):
    return Follower(first, first.surface_around(CENTRE), CENTRE, 25)


def test_texture_shows_a_slide_along_a_plane_and_shape_alone_invents_none():
    rng = np.random.default_rng(0)
    before, after = (np.dstack([X, Y, z + rng.normal(0, 0.1, X.shape)]) for z in (100, 101))
    slid = following(View(before, texture())).shift_mm(View(after, texture(10)))
    assert slid == pytest.approx([3, 0, 1], abs=0.1)
    assert following(View(before, None)).shift_mm(View(after, None)) == pytest.approx([0, 0, 1], abs=0.1)


@pytest.mark.parametrize("picture", [None, texture()])
def test_tissue_that_has_tipped_or_is_nearly_hidden_is_not_taken_for_shifted(picture):
    points = np.dstack([X, Y, np.full_like(X, 100)])
    follower = following(View(points, picture))
    assert follower.shift_mm(View(points, picture)) is not None
    assert follower.shift_mm(View(np.dstack([X, Y, 100 + 0.2 * X]), picture)) is None
    assert follower.shift_mm(View(np.where((X > 17)[..., None], points, np.nan), picture)) is None


def test_no_bright_glint_on_a_real_heart_is_trusted(data):
    folder = data / "stereo" / "stereo-hamlyn-invivo" / "heart"
    left, right = (cv2.imread(str(folder / f"0034_{eye}.jpg")) for eye in ("left", "right"))
    plain, careful = (
        StereoCamera(check=False, without_glints=without).reconstruct(left, right).confidence >= 0.5
        for without in (False, True)
    )
    white = left.min(axis=2) > 200
    assert (plain & white).any() and not (careful & white).any()
    assert careful.sum() > 0.8 * plain.sum()
