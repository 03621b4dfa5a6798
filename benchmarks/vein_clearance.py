"""How far a lumen reaches beyond the ellipse that a needle is kept clear of, for `EDGE_SHARE` in tracks.py.

A needle comes from one side, so the bound is one-sided, and over directions as well as vessels. It is given
as a share of the centre's 95% bound. The images are real ones that no network was trained on.
"""

import cv2
import numpy as np
from timing import DATA

from trocar.phantoms.rendering.examinations import Examination, random_scanner
from trocar.procedures.vein import Label, Segmenter
from trocar.training.vessels.public_data import CAROTID, PERIPHERAL, read_stills
from trocar.ultrasound.vascular.tracks import EDGE_SHARE

TURNS = np.arange(16) * np.pi / 8
WAYS = np.array([np.cos(TURNS), np.sin(TURNS)])


def overreach(sight, labels):
    """For each outline whose centre is in a labelled lumen, and each direction."""
    for vessel in sight.vessels:
        column, row = round(vessel.column_px), round(vessel.row_px)
        if labels[row, column] in (Label.VEIN, Label.ARTERY, Label.UNKNOWN):
            pieces = cv2.connectedComponents((labels == labels[row, column]).view(np.uint8))[1]
            true_px = np.argwhere(pieces == pieces[row, column])[:, ::-1] - (vessel.column_px, vessel.row_px)
            found_px = np.hypot(WAYS[0] * vessel.width_px, WAYS[1] * vessel.height_px) / 2
            yield ((true_px @ WAYS).max(axis=0) + 0.5 - found_px) / vessel.centre_radius95_px


def report(name, shares):
    needed, covered = np.quantile(shares, 0.95), np.mean(np.less(shares, EDGE_SHARE))
    print(f"{name}, {len(shares)} vessels: needs {needed:.2f}; {EDGE_SHARE} covers {covered:.1%}")


if __name__ == "__main__":
    segmenter = Segmenter("us")
    for name in (CAROTID, PERIPHERAL):
        shares = []
        for image, labels in read_stills(DATA / "vessels", name, "test"):
            segmenter.reset()
            shares += overreach(segmenter.step(image, 0), labels)
        report(f"real, {name}", shares)
    shares = []
    for seed in range(2**31, 2**31 + 30):
        segmenter.reset()
        examination = Examination(seed, *random_scanner(np.random.default_rng(seed)))
        for tick, (frame, _) in enumerate(examination.frames(5)):
            shares += overreach(segmenter.step(frame.image, tick / 10), frame.labels)
    report("simulated", shares)
