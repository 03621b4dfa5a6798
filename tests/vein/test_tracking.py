import csv

import cv2
import numpy as np
import pytest

from trocar.formats.images import read_image
from trocar.procedures.vein import Label, Segmenter
from trocar.vision.vessels.regions import Regions, Rules
from trocar.vision.vessels.tracking import Tracker


def scene(*ellipses, cut=None):
    """Each is a column, and perhaps a width, a height and a probability."""
    probability = np.zeros((96, 200), np.float32)
    for ellipse in ellipses:
        column, width, height, level = (*ellipse, *(0, 10, 10, 1)[len(ellipse) :])
        cv2.ellipse(probability, ((column, 40), (width, height), 0), level, -1)
    if cut:
        probability[:, cut : cut + 2] = 0
    return sorted(Regions(probability, Rules(0.45, 0.87, 2e-4, True)).candidates, key=lambda one: one.centre)


def numbers(tracker, regions, time_s):
    return [track.number for track in tracker.follow(regions, time_s)]


def test_neighbours_keep_their_numbers_through_motion_and_a_gap():
    tracker = Tracker()
    tracker.follow(scene([20], [34]), 0)
    assert numbers(tracker, scene([23], [37])[::-1], 0.1) == [2, 1]
    tracker.follow([], 0.2)
    assert numbers(tracker, scene([25], [80]), 0.6) == [1, 3]
    assert numbers(tracker, scene([25]), 5) == [4]


def test_small_neighbours_that_move_their_own_spacing_each_frame_are_not_swapped():
    tracker = Tracker()
    for tick, moved in enumerate(np.cumsum([0, 2, 5, 8, 8, 8, 3, -3, -8]).tolist()):
        vessels = scene([20 + moved, 4, 4], [28 + moved, 4, 4], [60 + moved, 24, 24])
        assert numbers(tracker, vessels, tick / 10) == [1, 2, 3]


def test_a_vein_pressed_shut_keeps_its_number_while_the_probe_slides():
    tracker = Tracker()
    for tick, height in enumerate([10, 7, 4, *[0] * 20, 4]):
        vessels = scene([60 + 2 * tick, 20, 20], *[[20 + 2 * tick, 12, height]] * (height > 0))
        assert numbers(tracker, vessels, tick / 10) == ([1, 2] if height else [2])


def test_an_outline_split_by_a_needle_stays_one_vessel():
    tracker = Tracker()
    for tick in range(5):
        (whole,) = [track.region for track in tracker.follow(scene([50, 20, 20]), tick / 10)]
    for tick in range(5, 9):
        (track,) = tracker.follow(scene([50, 20, 20], cut=51), tick / 10)
        assert track.number == 1
        assert (*track.region.centre, track.region.width) == pytest.approx((50, 40, whole.width), abs=1.5)


def test_two_vessels_that_began_in_one_outline_part():
    tracker = Tracker()
    for tick in range(6):
        assert numbers(tracker, scene([50, 12, 12], [58, 12, 4], [66, 12, 12], [58, 8, 7]), tick / 10) == [1]
    assert sorted(numbers(tracker, scene([50, 12, 12], [66, 12, 12]), 0.6)) == [1, 2]


def test_a_faint_outline_continues_a_vessel_for_a_while_but_starts_none():
    tracker, faint = Tracker(), scene([20, 10, 10, 0.6])
    assert numbers(tracker, faint, 0) == []
    assert numbers(tracker, scene([20]), 0.1) == [1]
    assert [numbers(tracker, faint, time_s) for time_s in (0.2, 0.9, 1.5)] == [[1], [1], []]


def test_hazard_13_a_jump_forgets_what_was_known():
    tracker = Tracker()
    known = tracker.follow(scene([20]), 0)[0].evidence
    assert tracker.follow(scene([21]), 0.1)[0].evidence is known
    (track,) = tracker.follow(scene([31]), 0.2)
    assert (track.jumped, track.evidence is known) == (True, False)


def test_hazard_13_a_lifted_probe_forgets_what_was_known():
    tracker = Tracker()
    known = tracker.follow(scene([20]), 0)[0].evidence
    assert tracker.follow(scene([20]), 0.8)[0].evidence is not known


@pytest.mark.parametrize("group", ["14-08-29", "14-10-55"])
def test_a_real_carotid_is_followed_through_gaps_and_never_called_a_vein(data, group):
    folder = data / "vessels" / "us-carotid-splab"
    rows = [
        row
        for row in csv.DictReader((folder / "index.csv").read_text().splitlines())
        if row["group"] == group
    ]
    segmenter, found = Segmenter("us"), ""
    carotids = []
    for index, row in enumerate(sorted(rows, key=lambda row: int(row["frame"]))):
        blank = index % 30 >= 24
        vessels = segmenter.step(
            read_image(folder / row["image"]) * np.uint8(not blank), int(row["frame"]) / 25
        ).vessels
        place, side = complex(float(row["cx"]), float(row["cy"])), float(row["width"])
        boxed = [one for one in vessels if abs(complex(one.column_px, one.row_px) - place) < side / 2]
        carotids += sorted(boxed, key=lambda one: one.diameter_px)[-1:]
        found += "-" if blank else "o" if boxed else "x"
    assert found.count("o") >= 0.95 * len(found.replace("-", ""))
    assert "-xxx" not in found
    assert len({one.track for one in carotids}) == 1
    assert Label.VEIN not in {one.kind for one in carotids}
