import numpy as np
import pytest

from trocar.phantoms.rendering.scenes import unseen_frame
from trocar.phantoms.rendering.stereo import Body, Endoscope, Material, render
from trocar.vision.scoring import sgbm

SCOPE = Endoscope(width=160, height=96, focal_px=200, baseline_mm=5, noise_levels=0)


def card(depth_mm, half_width_mm=500.0, slope=0.0, **look):
    corners = [(x, y, depth_mm + slope * x) for y in (-500, 500) for x in (-half_width_mm, half_width_mm)]
    return Body(np.array(corners, float), np.array([[0, 1, 2], [1, 3, 2]]), Material(**look))


def photograph(*bodies, pose=None):
    return render(bodies, SCOPE, np.random.default_rng(0), pose)


def test_a_slanted_plane_has_its_closed_form_disparity_in_both_views():
    frame = photograph(card(50, half_width_mm=60, slope=0.4))
    rays = (np.arange(160) - 79.5) / 200
    for view, eye_x_mm in enumerate((0, 5)):
        depth_mm = (50 + 0.4 * eye_x_mm) / (1 - 0.4 * rays)
        np.testing.assert_allclose(frame.disparity_px[view], np.tile(1000 / depth_mm, (96, 1)), rtol=1e-5)


def test_opencv_finds_the_stated_disparity_in_the_images():
    frame = photograph(card(50, half_width_mm=60, slope=0.4, contrast=1.5))
    errors_px = (sgbm(*frame.images, 32, block=7) - frame.disparity_px[0])[:, 32:]
    assert np.nanmedian(np.abs(errors_px)) < 0.3


def test_a_point_wears_the_same_stripes_in_both_views():
    left, right = photograph(card(1000 / 21)).stripes()
    np.testing.assert_array_equal(left[..., 21:], right[..., :-21])
    assert left.mean() == pytest.approx(0.5, abs=0.06)


def test_the_projectors_shadow_is_half_the_step_in_disparity_wide():
    frame = photograph(card(100), card(1000 / 30, half_width_mm=5))
    assert (~frame.lit[:, 40]).sum(axis=1).tolist() == pytest.approx([10, 10], abs=1)
    assert np.isnan(frame.stripes()[0][:, ~frame.lit[0]]).all()


def test_texture_stays_on_the_tissue_when_the_camera_moves():
    pose = np.eye(4)
    pose[0, 3] = -5
    matte = card(50, gloss=0, contrast=1.5)
    right, moved = photograph(matte).images[1], photograph(matte, pose=pose).images[0]
    assert np.corrcoef(right[..., 1].ravel(), moved[..., 1].ravel())[0, 1] > 0.95


def test_highlights_lie_where_the_lamp_is_mirrored():
    mirror = card(50, contrast=0, ripple=0, gloss=0.5)
    for image, eye_x_mm in zip(photograph(mirror).images, (0, 5), strict=True):
        blue = image[..., 2].astype(float)
        found = np.argwhere(blue == blue.max()).mean(axis=0)
        assert found == pytest.approx([47.5 + 4 * -3 / 2, 79.5 + 4 * (2 - eye_x_mm) / 2], abs=1)


def test_what_is_behind_the_camera_or_absent_is_black_and_unknown():
    frame = photograph(card(-50))
    assert not frame.images.any() and not frame.lit.any() and np.isnan(frame.disparity_px).all()


def test_a_scene_depends_on_its_seed_alone():
    first, again, other = (unseen_frame(seed).images for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
