"""Stills from scanners that the network never met: vessels found in the neck, and none where none is ours.

Every second person of `us-artery-vein-ubpd`, and every second liver, served to choose settings. `--part tune`
scores those, and `--us FILE.onnx` another network.
"""

import argparse

import cv2
import numpy as np
from timing import DATA

from trocar.formats.images import list_images, read_image
from trocar.formats.tables import read_table
from trocar.procedures.vein import Segmenter
from trocar.vision.vessels.footage import open_footage
from trocar.vision.vessels.scores import dice

NECKS = DATA / "vessels" / "us-artery-vein-ubpd"
ARTERY, VEIN = 1, 2
FLAT = 0.35
"""Height over width."""


def necks(segmenter, part):
    index = read_table(NECKS / "index.csv")
    people = index.numbers(["group"])[:, 0]
    chosen = np.isin(people, np.unique(people)[part == "test" :: 2])
    found, counts, refused = {"arteries": [], "open veins": [], "flat veins": []}, [], 0
    for name in np.array(index.text("name"))[chosen]:
        sight = segmenter.still(read_image(NECKS / "images" / f"{name}.jpg"))
        drawn = read_image(NECKS / "masks" / f"{name}.png")
        count, parts = cv2.connectedComponents((sight.mask > 0).view(np.uint8))
        counts.append(count - 1)
        refused += bool(sight.refusal)
        for value in {ARTERY, VEIN} & set(np.unique(drawn)):
            *_, width, height = cv2.boundingRect((drawn == value).view(np.uint8))
            kind = "arteries" if value == ARTERY else "flat veins" if height < FLAT * width else "open veins"
            found[kind].append(any(dice(parts == number, drawn == value) > 0.5 for number in range(1, count)))
    for kind, hits in found.items():
        print(f"{kind}: {sum(hits)} of {len(hits)} ({np.mean(hits):.1%})")
    crowded = np.count_nonzero(np.array(counts) > 3)
    print(
        f"{len(counts)} frames: {np.mean(counts):.2f} outlines each, over 3 in {crowded}, {refused} refused"
    )


def unfamiliar(name, sights):
    shown, refused = (
        sum(map(bool, part)) for part in zip(*((one.vessels, one.refusal) for one in sights), strict=True)
    )
    print(f"{name}, {len(sights)} frames: a vessel in {shown}, {refused} refused")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--us")
    parser.add_argument("--part", choices=("test", "tune"), default="test")
    options = parser.parse_args()
    segmenter = Segmenter("us", options.us)
    necks(segmenter, options.part)
    livers = sorted(list_images(DATA / "lesions" / "us-liver-lesion-aul" / "images"))[
        options.part == "test" :: 2
    ]
    unfamiliar("livers", [segmenter.still(read_image(file)) for file in livers])
    for footage in open_footage(DATA / "recordings" / "dicom_ultrasound", sequence=False):
        unfamiliar(footage.file.name, [segmenter.still(image[footage.window]) for image in footage.images])


if __name__ == "__main__":
    main()
