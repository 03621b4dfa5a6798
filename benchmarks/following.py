"""Following a target: accuracy, withholding and CPU time, against a template and OpenCV's trackers.

Scores the people, clips and seeds that no setting was chosen on, or with --chosen-on the others.
OpenCV's trackers are in opencv-contrib-python-headless, and left out without it. --all adds slow ones.
"""

import sys
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from baselines.following_data import (
    CHOSEN_ON,
    MRI_CLICKS,
    MRI_PIXEL_MM,
    carotid_clips,
    mri_frames,
    with_shifts,
)
from timing import DATA, spell

from trocar.ultrasound.following import Follower

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from liver_scene import PIXEL_MM, LiverScene

TUNING = "--chosen-on" in sys.argv


def ours(frames, at, _width=None):
    """Column, row and radius in each frame after the first, NaN where withheld."""
    estimates = map(Follower(frames[0], at).step, frames[1:])
    return np.array([[np.nan] * 3 if e.value is None else [*e.value, e.radius95] for e in estimates])


def template(frames, at, width, reach=None):
    """The first frame's square by normalised correlation, with a parabola through the peak."""
    half, found, place = int(width) // 2, [], np.round(at).astype(int)
    reach = reach or int(width)
    pad = partial(np.pad, pad_width=half + reach, mode="edge")
    square = pad(frames[0])[place[1] + reach :, place[0] + reach :][: 2 * half + 1, : 2 * half + 1]
    for frame in frames[1:]:
        near = pad(frame)[place[1] :, place[0] :][: 2 * (half + reach) + 1, : 2 * (half + reach) + 1]
        scores = cv2.matchTemplate(near, square, cv2.TM_CCOEFF_NORMED)
        column, row = np.add(cv2.minMaxLoc(scores[1:-1, 1:-1])[3], 1)
        lines = scores[row, column - 1 : column + 2], scores[row - 1 : row + 2, column]
        part = [np.clip((a - c) / (2 * (a - 2 * b + c) - 1e-9), -1, 1) for a, b, c in lines]
        place = (place + np.array([column, row]) - reach).clip(0, np.array(frame.shape[::-1]) - 1)
        found.append([*(place + part), np.nan])
    return np.array(found)


def opencv(create, frames, at, width):
    tracker, found = create(), []
    first, *rest = (cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) for frame in frames)
    tracker.init(first, tuple(round(value) for value in (*(at - width / 2), width, width)))
    for is_held, (left, top, across, down) in map(tracker.update, rest):
        found.append([left + across / 2, top + down / 2, np.nan] if is_held else [np.nan] * 3)
    return np.array(found)


def distances(track, truth):
    return np.hypot(*(track[:, :2] - truth).T)


def rms(errors):
    return np.sqrt(np.nanmean(errors**2))


def coverage(errors, radii):
    return f"{np.mean((errors <= radii)[np.isfinite(errors)]):.1%} inside the radius"


def mri():
    for person, at in MRI_CLICKS.items():
        if (person in CHOSEN_ON) != TUNING:
            continue
        frames = mri_frames(DATA, person)
        moved, shifts = with_shifts(frames)
        for name, follow in {"template": partial(template, width=21, reach=10), "trocar": ours}.items():
            track = follow(frames, at)
            errors = distances(follow(moved, at), track[:, :2] + shifts[1:]) * MRI_PIXEL_MM
            print(
                f"MRI {person}, shifts, {name}: RMS {rms(errors):.3f} mm, most {np.nanmax(errors):.2f}, "
                f"{np.isnan(errors).sum()} of {len(errors)} withheld"
            )
        last = np.flatnonzero(np.isfinite(track[:, 0]))[-1]
        back = ours(frames[last + 1 : 0 : -1], track[last, :2])[::-1]
        gaps, radii = distances(back, track[:last, :2]), np.hypot(back[:, 2], track[:last, 2])
        print(
            f"MRI {person}, forwards against backwards: RMS {rms(gaps) * MRI_PIXEL_MM:.2f} mm, "
            f"{coverage(gaps, radii)}, whose median is {np.nanmedian(track[:, 2]) * MRI_PIXEL_MM:.2f} mm"
        )


def carotid():
    trackers = {"trocar": ours, "template": template}
    if hasattr(cv2, "legacy"):
        trackers |= {name: partial(opencv, getattr(cv2, f"Tracker{name}_create")) for name in ("CSRT", "KCF")}
        for name in ("MedianFlow", "MOSSE", *(("MIL", "Boosting", "TLD") * ("--all" in sys.argv))):
            trackers[name] = partial(opencv, getattr(cv2.legacy, f"Tracker{name}_create"))
    rows, seconds = defaultdict(list), Counter()
    for clip, frames, boxes in carotid_clips(DATA):
        for name, follow in trackers.items() if (clip in CHOSEN_ON) == TUNING else ():
            start = time.process_time()
            track = follow(frames, boxes[0, :2], boxes[0, 2])
            seconds[name] += time.process_time() - start
            rows[name] += zip(distances(track, boxes[1:, :2]), boxes[1:, 2], track[:, 2], strict=True)
    for name, found in rows.items():
        errors, widths, radii = np.array(found).T
        print(
            f"Carotid, {name}: of {len(errors)} frames {np.isnan(errors).sum()} withheld and "
            f"{(errors > widths / 2).sum()} over half a box away; median {np.nanmedian(errors):.1f} px; "
            f"{spell(seconds[name] / len(errors))} of CPU a frame"
        )
        if name == "trocar":
            print(f"Carotid: {coverage(errors, radii)}, whose median is {np.nanmedian(radii):.1f} px")


def liver():
    time_s = np.arange(160) / 8
    away = np.interp(time_s, [6, 7.5, 11, 12.5], [0, 1, 1, 0])
    cases = {
        "in view": {},
        "3 mm off the plane and back": {"off_plane_mm": 3 * away},
        "12 mm off the plane and back": {"off_plane_mm": 12 * away},
        "slowly 12 mm off the plane": {"off_plane_mm": 0.6 * time_s},
        "a rib passes over": {"rib_mm": 60 - 57 * away},
        "breathing into a rib's shadow": {"rib_mm": np.full(len(time_s), 16)},
    }
    for case, changes in cases.items():
        rows = []
        for seed in range(6) if TUNING else range(400, 410):
            scene = LiverScene(seed)
            views = [scene.view(t, **{key: v[i] for key, v in changes.items()}) for i, t in enumerate(time_s)]
            frames, truth = zip(*views, strict=True)
            track = ours(frames, truth[0])
            is_gone = (changes.get("off_plane_mm", 0 * time_s) > scene.radius_mm)[1:]
            rows.append([distances(track, truth[1:]), track[:, 2], is_gone])
        errors, radii, is_gone = np.array(rows).swapaxes(0, 1)
        print(
            f"Simulated liver, {case}: {np.isnan(errors).mean():.0%} withheld, "
            f"{np.isnan(errors[:, -40:]).mean():.0%} of the last 5 s; RMS {rms(errors) * PIXEL_MM:.2f} mm, "
            f"most {np.nanmax(errors) * PIXEL_MM:.1f}; {coverage(errors, radii)}; "
            f"given in {np.isfinite(errors[is_gone > 0]).sum()} of {is_gone.sum():.0f} with no lesion"
        )


def drift():
    for seed in range(2) if TUNING else range(400, 401):
        scene = LiverScene(seed)
        frames, truth = zip(*map(scene.view, np.arange(3600) / 6), strict=True)
        errors = (ours(frames, truth[0])[:, :2] - truth[1:]) * PIXEL_MM
        moved = np.hypot(*(errors[-360:].mean(axis=0) - errors[:360].mean(axis=0)))
        print(f"Simulated liver, the mean error's move from the first minute to the tenth: {moved:.3f} mm")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = [part for part in (mri, carotid, liver, drift) if part.__name__ in sys.argv]
    for part in parts or (mri, carotid, liver, drift):
        part()
