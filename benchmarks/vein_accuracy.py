"""The shipped vessel networks on real images that were kept out of training and tuning.

`--us FILE.onnx` and `--nir FILE.onnx` score other networks, and `--part tune` the tuning images. Every fifth
still of the other scanners is scored, unless `--every 1` is given.
"""

import argparse
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
from timing import DATA

from trocar.formats.images import read_image
from trocar.formats.tables import read_table
from trocar.procedures.vein import Label, Segmenter
from trocar.training.vessels.public_data import CAROTID, FOREARM, PERIPHERAL, read_stills
from trocar.vision.scoring import TUNING_GROUPS, read_scenes
from trocar.vision.vessels.scores import dice

VESSELS = DATA / "vessels"
OTHER_SCANNERS = VESSELS / "us-carotid-splab"
TUNING_CLIPS = ("14-08-29", "US0003", "US0004", "US0005", "US0006")
"""Of the other scanners' frames, the only ones that were looked at while choosing settings."""


def carotid(look, part):
    scores, counts = [], []
    for image, labels in read_stills(VESSELS, CAROTID, part):
        count, numbers = cv2.connectedComponents((look(image).mask > 0).view(np.uint8))
        overlaps = np.bincount(numbers[labels > 0], minlength=2)
        scores.append(dice(numbers == 1 + overlaps[1:].argmax(), labels > 0))
        counts.append(count - 1)
    return f"mean Dice {np.mean(scores):.4f} on {len(scores)} frames; at most {max(counts)} vessels a frame"


def peripheral(look, part):
    pairs = [(look(image).mask > 0, labels > 0) for image, labels in read_stills(VESSELS, PERIPHERAL, part)]
    pooled = dice(*(np.concatenate([mask.ravel() for mask in side]) for side in zip(*pairs, strict=True)))
    clear = [not found.any() for found, truth in pairs if not truth.any()]
    return (
        f"pooled Dice {pooled:.4f} on {len(pairs)} images; {sum(clear)} of {len(clear)} without vessels clear"
    )


def forearm(look, part):
    scores = [dice(look(image).mask > 0, labels > 0) for image, labels in read_stills(VESSELS, FOREARM, part)]
    return f"mean Dice {np.mean(scores):.4f} on {len(scores)} images"


def boxes(part):
    index = read_table(OTHER_SCANNERS / "index.csv")
    rows = zip(
        index.text("image"), index.text("group"), index.numbers(["frame", "cx", "cy", "width"]), strict=True
    )
    return [(file, group, *box) for file, group, box in rows if (group in TUNING_CLIPS) == (part == "tune")]


def in_box(sight, column, row, side):
    return [
        one for one in sight.vessels if max(abs(one.column_px - column), abs(one.row_px - row)) <= side / 2
    ]


def other_scanners(look, part, every):
    sights = [(look(read_image(OTHER_SCANNERS / file)), box) for file, _, _, *box in boxes(part)[::every]]
    found = [bool(in_box(sight, *box)) for sight, box in sights]
    crowded = sum(len(sight.vessels) > 3 for sight, _ in sights)
    return f"in the box in {np.mean(found):.1%} of {len(found)} frames; over 3 vessels in {crowded}"


def moving_probe(segmenter, part, blanked=0):
    """The frame rate is not given, so 25 Hz is assumed. The last `blanked` frames of every 20 go black."""
    segmenter.reset()
    carotids, waits, waited, last_frame = [], [], None, None
    rows = sorted((row for row in boxes(part) if row[1].startswith("14-")), key=lambda row: row[2])
    for index, (file, _, frame, *box) in enumerate(rows):
        image, blank = read_image(OTHER_SCANNERS / file), index % 20 >= 20 - blanked
        boxed = in_box(segmenter.step(image * np.uint8(not blank), frame / 25), *box)
        if blank:
            continue
        if index and frame > last_frame + 1:
            waited = waited or 0
        last_frame = frame
        carotids.append(max(boxed, key=lambda one: one.diameter_px, default=None))
        if waited is not None:
            waits.append(waited + 1)
            waited = None if boxed else waited + 1
    found = [one for one in carotids if one]
    return (
        f"found in {len(found)} of {len(carotids)} frames; "
        f"{sum(before.track != after.track for before, after in pairwise(found))} identity switches; "
        f"found again by frame {max(waits)} after each of {waits.count(1)} gaps; "
        f"called a vein in {sum(one.kind == Label.VEIN for one in found)}"
    )


def photographs(look, part):
    scenes = read_scenes(DATA / "stereo" / "stereo-middlebury2006")
    colour = [scene.left for scene in scenes if (scene.group in TUNING_GROUPS) == (part == "tune")]
    pictures = colour + [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in colour]
    return f"a vessel in {sum(bool(look(picture).vessels) for picture in pictures)} of {len(pictures)}"


def one_frame(segmenter):
    def look(image):
        segmenter.reset()
        return segmenter.step(image, 0)

    return look


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--us")
    parser.add_argument("--nir")
    parser.add_argument("--part", choices=("test", "tune"), default="test")
    parser.add_argument("--every", type=int, default=5)
    options = parser.parse_args()
    ultrasound, infrared = Segmenter("us", options.us), Segmenter("nir", options.nir)
    for name, segmenter, measure in (
        ("carotid", ultrasound, carotid),
        ("peripheral", ultrasound, peripheral),
        ("other_scanners", ultrasound, partial(other_scanners, every=options.every)),
        ("photographs", ultrasound, photographs),
        ("forearm", infrared, forearm),
        ("photographs", infrared, photographs),
    ):
        for way, look in (("still", segmenter.still), ("one pass", one_frame(segmenter))):
            print(f"{segmenter.modality} {name}, {way}: {measure(look, options.part)}", flush=True)
    for blanked in (0, 3, 8):
        print(f"us moving_probe, {blanked} in 20 blanked: {moving_probe(ultrasound, options.part, blanked)}")


if __name__ == "__main__":
    main()
