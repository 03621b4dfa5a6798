import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vision.painted import card_before_wall, eight_bit, shifted_pair

from trocar import vision
from trocar.core.errors import InputError
from trocar.vision import scoring
from trocar.vision.matching import Hint, matcher
from trocar.vision.pairs import TRUSTED

INSIDE = np.s_[8:-8, 40:-40]


@pytest.fixture(scope="module")
def middlebury(data):
    return scoring.read_scenes(data / "stereo" / "stereo-middlebury2006")


@pytest.mark.parametrize("truth", [0, 7, 12.25, 12.5, 20.7, 32])
def test_a_wall_is_found_to_a_fraction_of_a_pixel(truth):
    found, confidence = vision.match(*shifted_pair(truth), 32)
    assert found.dtype == confidence.dtype == np.float32
    assert np.abs(found[INSIDE] - truth).mean() < 0.1
    assert (confidence[INSIDE] >= TRUSTED).mean() > 0.99


def test_occluded_pixels_take_the_background_and_are_not_trusted():
    left, right, truth = card_before_wall()
    found, confidence = vision.match(left, right, 40)
    hidden = np.s_[44:116, 103:117]
    assert scoring.bad_share(found, truth) < 0.01
    assert np.abs(found[hidden] - 10).mean() < 0.5
    assert (confidence[hidden] < TRUSTED).mean() > 0.98
    assert (confidence[:, :8] < TRUSTED).mean() > 0.98


def test_no_pixel_floats_between_two_surfaces_up_to_the_images_rim():
    left, right, _ = card_before_wall()
    for crop in (np.s_[:, :], np.s_[50:110, :180], np.s_[50:109, :179]):
        found, confidence = vision.match(left[crop], right[crop], 40)
        assert (np.abs(np.abs(found - 20) - 10)[confidence >= TRUSTED] < 2).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda eye: eye[..., 1],
        lambda eye: eye[..., :1],
        lambda eye: eye[..., ::-1],
        lambda eye: np.dstack([eye, np.full_like(eye[..., 0], 255)]),
        lambda eye: eye.astype(np.uint16) * 257,
        lambda eye: eye.astype(np.uint16) * 4,
        lambda eye: eye / 255,
        lambda eye: eye.astype(np.int32) - 128,
        np.asfortranarray,
    ],
)
def test_any_depth_and_layout_of_image(convert):
    left, right, truth = card_before_wall()
    assert scoring.bad_share(vision.disparity(convert(left), convert(right), max_disparity=40), truth) < 0.02


@pytest.mark.parametrize(("black", "glint"), [(0, 65535), (40000, 40000)])
def test_a_glint_or_a_raised_black_level_does_not_flatten_a_deep_image(black, glint):
    left, right = (eye[..., 1].astype(np.uint16) + black for eye in shifted_pair(12.5))
    left[:4, :4] = right[-4:, -4:] = glint
    found, confidence = vision.match(left, right, 32)
    assert np.abs(found[INSIDE] - 12.5).mean() < 0.1
    assert (confidence[INSIDE] >= TRUSTED).mean() > 0.99


def test_an_underexposed_scene_is_not_taken_for_a_black_border():
    found, confidence = vision.match(*(eye // 10 for eye in shifted_pair(12)), 32)
    assert np.abs(found[INSIDE] - 12).mean() < 0.25
    assert (confidence[INSIDE] >= TRUSTED).mean() > 0.9


@pytest.mark.parametrize(("limits", "outside", "limit"), [((0, 20), 30, 20), ((20, 40), 10, 20)])
def test_a_surface_beyond_a_limit_gets_that_limit_and_no_confidence(limits, outside, limit):
    left, right, truth = card_before_wall()
    found, confidence = vision.match(left, right, limits[1], min_disparity=limits[0])
    beyond, within = truth[INSIDE] == outside, truth[INSIDE] != outside
    assert ((found[INSIDE] == limit) & (confidence[INSIDE] == 0))[beyond].mean() > 0.95
    assert (np.abs(found - truth)[INSIDE] < 1)[within].mean() > 0.85


def test_unequal_exposure():
    left, right, truth = card_before_wall()
    darker = eight_bit(90 * (right / 255) ** 1.4 + 5)
    assert scoring.bad_share(vision.disparity(left, darker, 40), truth) < 0.015


def test_highlights_that_move_with_the_viewer_are_filled_and_not_trusted():
    left, right = shifted_pair(12)
    cv2.circle(left, (120, 80), 12, (255, 255, 255), -1)
    cv2.circle(right, (102, 80), 12, (255, 255, 255), -1)
    found, confidence = vision.match(left, right, 32)
    assert np.abs(found[74:86, 114:126] - 12).max() < 1.5
    assert confidence[74:86, 114:126].max() == 0


def test_a_black_border_is_not_trusted_and_does_not_pull_the_tissue():
    rng = np.random.default_rng(0)
    radius = np.hypot(*np.mgrid[-80:80, -120:120])
    pair = [
        np.where(radius[..., None] < 90, eye, rng.integers(6, 10, eye.shape, np.uint8))
        for eye in shifted_pair(12)
    ]
    found, confidence = vision.match(*pair, 32)
    assert confidence[radius > 92].max() == 0
    assert np.abs(found[radius < 86] - 12).mean() < 0.25


def test_a_blank_patch_takes_its_surroundings_and_is_not_trusted():
    left, right = shifted_pair(12)
    left[50:110, 100:170] = right[50:110, 88:158] = 110
    found, confidence = vision.match(left, right, 32)
    assert np.abs(found[INSIDE] - 12).max() < 1
    assert confidence[65:95, 115:155].max() < TRUSTED


def test_unrelated_images_are_not_trusted():
    confidence = vision.match(shifted_pair(0)[0], shifted_pair(0, seed=5)[0], 64).confidence
    assert (confidence >= TRUSTED).mean() < 0.1


@pytest.mark.parametrize(("search", "hinted"), [(range(48), 5), (range(48), 37), (range(-250, 50), 21)])
def test_a_hint_settles_a_repeating_pattern_but_does_not_overrule_the_images(search, hinted):
    left = np.tile(shifted_pair(0)[0][:, :16], (1, 20, 1))
    hint = Hint(np.full(left.shape[:2], hinted + 1, np.float32), np.ones(left.shape[:2], bool), 2)
    repeating = matcher.match(left, np.roll(left, -5, axis=1), search, hint).disparity
    assert np.abs(repeating[:, 120:200] - hinted).mean() < 0.1
    assert (
        np.abs(matcher.match(*shifted_pair(14, width=320), search, hint).disparity[INSIDE] - 14).mean() < 0.1
    )


def test_negative_disparities():
    assert np.abs(vision.disparity(*shifted_pair(-14.5), 8, min_disparity=-24)[INSIDE] + 14.5).mean() < 0.1
    left, right, truth = card_before_wall(near=15, far=-8)
    assert scoring.bad_share(vision.disparity(left, right, 32), truth) < 0.02


def test_the_range_is_found_when_none_is_given():
    found = vision.disparity(*shifted_pair(300, width=720))
    assert np.abs(found[8:-8, 320:-8] - 300).mean() < 0.1


def test_a_drift_of_one_row_is_undone():
    left, right = shifted_pair(12.5)
    assert np.abs(vision.disparity(left[1:], right[:-1], 32)[INSIDE] - 12.5).mean() < 0.1


@given(
    st.integers(8, 140), st.integers(8, 140), st.integers(-150, 100), st.integers(1, 150), st.integers(0, 255)
)
def test_any_size_and_range_gives_a_dense_map(height, width, lowest, span, brightest):
    pair = np.random.default_rng(span).integers(0, brightest + 1, (2, height, width), np.uint8)
    found, confidence = vision.match(*pair, lowest + span, min_disparity=lowest, check=False)
    assert found.shape == confidence.shape == (height, width)
    assert (found >= min(lowest, width) - 2).all()
    assert (found <= max(lowest + span, -width) + 2).all()
    assert ((confidence >= 0) & (confidence <= 1)).all()


def test_threads_and_concurrent_calls_change_nothing(monkeypatch):
    left, right, _ = card_before_wall()
    results = []
    monkeypatch.setattr(matcher, "_CELLS_WORTH_SHARING", 0)
    for threads in (1, 4):
        monkeypatch.setattr(matcher, "thread_count", lambda threads=threads: threads)
        with ThreadPoolExecutor(3) as callers:
            results += callers.map(lambda _: vision.match(left[:-1, :-1], right[:-1, :-1], 40), range(3))
    for result in results[1:]:
        np.testing.assert_allclose(result, results[0], atol=1e-3)


@pytest.mark.parametrize("height", [385, 640, 700])
def test_slabs_of_a_large_volume_join_without_a_seam(monkeypatch, height):
    pair = [cv2.resize(eye, (240, height)) for eye in card_before_wall()[:2]]
    whole = vision.disparity(*pair, 40)
    monkeypatch.setattr(matcher, "_SLAB_BYTES", 0)
    assert (np.abs(vision.disparity(*pair, 40) - whole) > 0.5)[:, 12:].mean(axis=1).max() < 0.02


def test_a_cpu_without_wide_vectors_gives_the_same_map(tmp_path):
    left, right, _ = card_before_wall()
    np.save(tmp_path / "pair.npy", [left, right])
    script = (
        "import numpy, trocar.vision as v; numpy.save('found.npy', v.disparity(*numpy.load('pair.npy'), 40))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), vision.disparity(left, right, 40), atol=1e-2)


def test_full_hd_with_256_disparities_stays_under_160_mb():
    pair = [cv2.resize(eye, (1920, 1080)) for eye in shifted_pair(12)]
    vision.disparity(*shifted_pair(12), 16)
    tracemalloc.start()
    with ThreadPoolExecutor(1) as without_workspace:
        found = without_workspace.submit(vision.disparity, *pair, 256).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert abs(np.median(found) - 96) < 0.5
    assert 50e6 < peak < 160e6


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda left, right: (left, right[:, :-2]), "differ in size: 240x160 and 238x160"),
        (lambda left, right: (right, left), "swapped"),
        (lambda left, right: (left[6:], right[:-6]), r"not rectified.* (5\.9|6\.\d) rows"),
        (lambda left, right: (left, None), "right image is an array of object"),
        (lambda left, right: (left[:4], right[:4]), "under 8 pixels"),
        (lambda left, right: (left * np.nan, right), "left image holds NaN"),
        (lambda left, right: (left, right, 0), "not above the smallest"),
        (lambda left, right: (*np.zeros((2, 3000, 4000), np.uint8), 4000), "over 4 GB"),
    ],
)
def test_a_bad_pair_is_refused_with_its_cause(spoil, cause):
    with pytest.raises(InputError, match=cause):
        vision.disparity(*spoil(*shifted_pair(12)))


def test_real_scenes_are_well_under_opencvs_error(middlebury):
    ours, peers = [], []
    for scene in middlebury:
        ours.append(scoring.bad_share(vision.disparity(scene.left, scene.right, 80), scene.truth))
        peers.append(scoring.bad_share(scoring.sgbm(scene.left, scene.right, 80), scene.truth))
    assert np.mean(peers) == pytest.approx(0.139, abs=0.003)
    assert np.mean(ours) < 0.29 * np.mean(peers)
    assert (np.array(ours) < peers).all()


def test_too_short_a_range_leaves_few_wrong_pixels_of_real_scenes_trusted(middlebury):
    for scene in middlebury:
        found, confidence = vision.match(scene.left, scene.right, 48)
        misleading = (np.abs(found - scene.truth) > 2) & (confidence >= TRUSTED)
        assert misleading[scoring.scored_pixels(scene.truth)].mean() < 0.04


def test_every_real_scene_is_refused_when_swapped_or_misaligned(middlebury):
    for scene in middlebury:
        with pytest.raises(InputError, match="swapped"):
            vision.disparity(scene.right, scene.left, 80)
        with pytest.raises(InputError, match="not rectified"):
            vision.disparity(scene.left[3:], scene.right[:-3], 80)


def test_the_laparoscopic_pair_against_ct(data):
    (scene,) = scoring.read_scenes(data / "stereo" / "stereo-opencas-ct")
    error_mm, coverage = scoring.depth_error_mm(
        vision.disparity(scene.left, scene.right), scene.truth, 1969.02
    )
    assert error_mm < 0.55
    assert coverage == 1
