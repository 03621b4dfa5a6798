"""The default stereo call and `trocar stereo` against OpenCV's SGBM: error on real scenes, time and memory.

Both are kept from AVX-512, which most laptops lack, unless `--native` is given.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features
from timing import DATA, compare

from trocar import vision
from trocar.vision import scoring
from trocar.vision.matching import volume
from trocar.vision.pairs import TRUSTED

STEREO = DATA / "stereo"

WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "OPENCV_CPU_DISABLE": "AVX512F,AVX512-COMMON,AVX512-SKX,AVX512-CNL,AVX512-CLX,AVX512-ICL",
    "OPENCV_IPP": "avx2",
}

PAIRS, DISPARITIES = 100, 96
OURS = f"-m trocar stereo left right --max-disparity {DISPARITIES - 1} -o ours/disparity.pfm".split()
SGBM_SCRIPT = f"""
import os, cv2, numpy
matcher = cv2.StereoSGBM.create(0, {DISPARITIES}, 3, 216, 864, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY)
os.makedirs("peer", exist_ok=True)
for name in sorted(os.listdir("left")):
    sixteenths = matcher.compute(cv2.imread("left/" + name), cv2.imread("right/" + name))
    cv2.imwrite(f"peer/{{name}}.pfm", sixteenths.astype(numpy.float32) / 16)
"""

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
        rounds=5,
        calls=2,
    )


def seconds(arguments, folder, cores):
    """On the clock and of CPU. A process is held to its cores, as ours would read and save on others."""
    before, start = os.times(), time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu_s


def command():
    """From start to exit, on the seven 640x480 pairs of an operation, repeated."""
    with tempfile.TemporaryDirectory() as folder:
        for eye in ("left", "right"):
            Path(folder, eye).mkdir()
            files = sorted((STEREO / "stereo-hamlyn-invivo" / "seq6").glob(f"*_{eye}.jpg"))
            for number, file in enumerate(islice(cycle(files), PAIRS)):
                shutil.copyfile(file, Path(folder, eye, f"{number:03}.jpg"))
        cores = sorted(os.sched_getaffinity(0))
        for count in sorted({1, len(cores)}):
            rounds = [
                [seconds(arguments, folder, cores[:count]) for arguments in (OURS, ["-c", SGBM_SCRIPT])]
                for _ in range(3)
            ]
            (ours_s, ours_cpu_s), (peer_s, peer_cpu_s) = np.median(rounds, axis=0)
            print(
                f"trocar stereo, {PAIRS} pairs, {count} core(s): trocar {ours_s:.2f} s, SGBM script "
                f"{peer_s:.2f} s, {peer_s / ours_s:.1f}x; by CPU time {peer_cpu_s / ours_cpu_s:.1f}x",
                flush=True,
            )
        assert [len(list(Path(folder, name).iterdir())) for name in ("ours", "peer")] == [PAIRS, PAIRS]


def users_of_avx512():
    """Numba shows no assembly for a kernel from its cache, so one is compiled afresh."""
    transpose, tile = numba.njit(volume.transpose_tiles.py_func), np.zeros(volume.LANES**2, np.uint8)
    transpose(tile, 0, 1, 1, tile.copy())
    (assembly,) = transpose.inspect_asm().values()
    # OpenCV marks with a question mark the code that it will not run.
    opencv = any("AVX512" in name and "?" not in name for name in cv2.getCPUFeaturesLine().split())
    return [name for name, uses in (("trocar", "zmm" in assembly), ("OpenCV", opencv)) if uses]


def main():
    native = "--native" in sys.argv
    if not native and get_host_cpu_features().get("avx512f") and WITHOUT_AVX512.items() - os.environ.items():
        # Both libraries choose their instructions as they load.
        os.execve(sys.executable, [sys.executable, __file__], os.environ | WITHOUT_AVX512)
    users = users_of_avx512()
    print("AVX-512 is used by", " and ".join(users) or "neither trocar nor OpenCV")
    assert native or not users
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
        command()
        subprocess.run([sys.executable, "-c", MEMORY_SCRIPT], check=True)


if __name__ == "__main__":
    main()
