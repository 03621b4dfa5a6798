"""What a lab would write in place of the commands on ultrasound, run as those of scripts.py are."""

import sys
from functools import cache
from xml.etree import ElementTree

import numpy as np


def sequence(name):
    import SimpleITK

    image = SimpleITK.ReadImage(name)
    return image, SimpleITK.GetArrayViewFromImage(image)


def probe():
    """Takes each frame's six brightest blobs for the wires, and solves for their middles. It finds no lag."""
    import cv2

    image, frames = sequence("wires.igs.mha")
    pixels, places = [], []
    for number, frame in enumerate(frames):
        probe_pose, reference = (
            np.array(
                image.GetMetaData(f"Seq_Frame{number:04}_{tool}ToTrackerTransform").split(), float
            ).reshape(4, 4)
            for tool in ("Probe", "Reference")
        )
        bright = cv2.GaussianBlur(frame[20:420], (0, 0), 3) > 80
        _, _, blobs, centres = cv2.connectedComponentsWithStats(bright.view(np.uint8))
        spots = centres[1:][np.argsort(-blobs[1:, cv2.CC_STAT_AREA])[:6]] + [0, 20]
        rows = spots[spots[:, 1].argsort()].reshape(2, 3, 2) if len(spots) == 6 else ()
        for row, (start, end, depth) in zip(rows, [(5, 35, -6), (35, 5, 6)], strict=False):
            left, middle, right = row[row[:, 0].argsort()]
            x = 40 * np.linalg.norm(middle - left) / np.linalg.norm(right - left)
            pixels.append([*middle, 1])
            places.append(
                np.linalg.solve(
                    probe_pose, reference @ registration() @ [x, 50 * (x - start) / (end - start), depth, 1]
                )
            )
    print(np.linalg.lstsq(pixels, places)[0])


@cache
def registration():
    return np.array(ElementTree.parse("fcal.xml").find(".//Transform").get("Matrix").split(), float).reshape(
        4, 4
    )


def follow():
    """The first frame's square by normalised correlation, near where it was last. It never withholds."""
    import cv2

    _image, frames = sequence("liver.igs.mha")
    half, reach, place, track = (
        frames.shape[1] // 8,
        frames.shape[1] // 16,
        np.array(frames.shape[:0:-1]) // 2,
        [],
    )

    def around(frame, size):
        return cv2.getRectSubPix(frame, (2 * size + 1,) * 2, place.tolist())

    square = around(frames[0], half)
    for frame in frames:
        scores = cv2.matchTemplate(around(frame, half + reach), square, cv2.TM_CCOEFF_NORMED)
        track.append(place := place + cv2.minMaxLoc(scores)[3] - reach)
    np.savetxt("peer.csv", track, "%d", ",")


def outline_picture():
    """On the lesion's surroundings alone."""
    import cv2

    picture = cv2.imread("liver.png")
    side, mask = len(picture), np.zeros(picture.shape[:2], np.uint8)
    near = np.s_[side // 4 : 3 * side // 4, side // 4 : 3 * side // 4]
    box = side // 8, side // 8, side // 4, side // 4
    mask[near] = cv2.grabCut(picture[near].copy(), None, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[0] % 2
    cv2.imwrite("peer.png", mask)


def outline_volume():
    """Region growing, within 25 mm or so of the click."""
    import SimpleITK

    volume = SimpleITK.ReadImage("liver.mha")
    near = volume[[slice(max(at - 35, 0), at + 35) for at in volume.TransformPhysicalPointToIndex((0, 0, 0))]]
    click = near.TransformPhysicalPointToIndex((0, 0, 0))
    mask = SimpleITK.ConfidenceConnected(SimpleITK.SmoothingRecursiveGaussian(near, 1.0), [click], 2, 2.5, 3)
    SimpleITK.WriteImage(mask, "peer.nrrd", True)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
