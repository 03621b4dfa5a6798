"""The default stereo call against OpenCV's SGBM: error on real scenes, time and memory."""

import os
import subprocess
import sys

import cv2
import numpy as np
from timing import DATA, compare

from trocar import vision
from trocar.vision import scoring
from trocar.vision.pairs import TRUSTED

STEREO = DATA / "stereo"

MEMORY_SCRIPT = """
import re, numpy
def megabytes(name): return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
left = numpy.random.default_rng(0).integers(0, 256, (1080, 1920, 3), numpy.uint8)
right = numpy.roll(left, -100, axis=1)
bare = megabytes("VmRSS")
import trocar.vision
trocar.vision.disparity(left[:99, :300].copy(), right[:99, :300].copy(), max_disparity=128, check=False)
loaded = megabytes("VmRSS")
trocar.vision.disparity(left, right, max_disparity=256)
print(f"1920x1080, 256 disparities: {megabytes('VmHWM') - bare:.0f} MB above Python with NumPy and the pair,",
      f"of which {loaded - bare:.0f} MB is loading OpenCV, Numba and the kernels")
"""


def middlebury(scenes):
    rows = []
    for scene in scenes:
        found, confidence = vision.match(scene.left, scene.right, max_disparity=80)
        trusted = confidence >= TRUSTED
        rows.append(
            [
                scoring.bad_share(found, scene.truth),
                scoring.bad_share(scoring.sgbm(scene.left, scene.right, 80), scene.truth),
                trusted[scoring.scored_pixels(scene.truth)].mean(),
                scoring.bad_share(found, np.where(trusted, scene.truth, np.nan)),
            ]
        )
    tuned = np.array([scene.group in scoring.TUNING_GROUPS for scene in scenes])
    for name, chosen in (("held out", ~tuned), ("tuned on", tuned), ("all", tuned | ~tuned)):
        ours, peer, trusted, trusted_bad = np.array(rows)[chosen].mean(axis=0)
        print(
            f"Middlebury, {name}, off by over 2 px: trocar {ours:.1%}, SGBM {peer:.1%}, {ours / peer:.2f}x; "
            f"{trusted:.0%} trusted, of which {trusted_bad:.1%} off"
        )


def computed_tomography():
    folder = STEREO / "stereo-opencas-ct"
    (scene,) = scoring.read_scenes(folder)
    calibration = vision.read_stereo_calibration(folder / "calibration.json")
    frame = vision.StereoCamera(calibration).reconstruct(scene.left, scene.right)
    focal_baseline = frame.rectifier.focal_px * frame.rectifier.baseline_mm

    vertices = frame.surface().vertices_mm @ calibration.rectification.rotations[0].T
    pixels = vertices @ calibration.rectification.projections[0][:, :3].T
    columns, rows = np.rint(pixels[:, :2] / pixels[:, 2:]).astype(int).T
    meshed = np.full(scene.truth.shape, np.nan)
    meshed[rows, columns] = focal_baseline / vertices[:, 2]
    for name, found, truth in (
        ("trocar", frame.disparity, scene.truth),
        (
            "trocar's trusted pixels",
            np.where(frame.confidence >= TRUSTED, frame.disparity, np.nan),
            scene.truth,
        ),
        ("trocar's mesh", meshed[::2, ::2], scene.truth[::2, ::2]),
        ("SGBM, block 7", scoring.sgbm(scene.left, scene.right, 64, block=7), scene.truth),
    ):
        error_mm, coverage = scoring.depth_error_mm(found, truth, focal_baseline)
        print(f"Against CT, {name}: {error_mm:.2f} mm at {coverage:.1%} coverage")


def speed(scene, size, disparities, colour):
    left, right = (cv2.resize(eye if colour else eye[..., 1], size) for eye in (scene.left, scene.right))
    # Unpadded, SGBM skips the first columns, which is in its favour.
    peer = scoring.opencv_matcher(disparities, channels=3 if colour else 1)
    compare(
        f"{size[0]}x{size[1]} {'colour' if colour else 'grey'}, {disparities} disparities, "
        f"{cv2.getNumThreads()} thread(s)",
        lambda: vision.disparity(left, right, max_disparity=disparities),
        "SGBM 3WAY",
        lambda: peer.compute(left, right),
        calls=3,
    )


def main():
    scenes = scoring.read_scenes(STEREO / "stereo-middlebury2006")
    middlebury(scenes)
    computed_tomography()
    scene = next(scene for scene in scenes if scene.name == "Cloth3")
    for threads in sorted({1, os.cpu_count()}):
        cv2.setNumThreads(threads)
        for size, disparities in ((scene.left.shape[1::-1], 80), ((640, 480), 96), ((1280, 1024), 192)):
            for colour in (True, False):
                speed(scene, size, disparities, colour)
    if sys.platform == "linux":
        subprocess.run([sys.executable, "-c", MEMORY_SCRIPT], check=True)


if __name__ == "__main__":
    main()
