"""The learned stereo methods on real scenes, none of which they were trained on, and their time."""

from functools import partial

import cv2
import numpy as np
from timing import DATA, compare

from trocar.vision import Projector, decode_scene, disparity, read_stereo_calibration
from trocar.vision.scoring import TUNING_GROUPS, bad_share, depth_error_mm, mean_error_px, read_scenes, sgbm
from trocar.vision.stereo import METHODS

CT_FOCAL_BASELINE = 450 * 4.38

cv2.setNumThreads(1)
stereo = DATA / "stereo"
middlebury = [
    scene for scene in read_scenes(stereo / "stereo-middlebury2006") if scene.group not in TUNING_GROUPS
]
(ct,) = read_scenes(stereo / "stereo-opencas-ct")
captures = stereo / "structured-light-bag"
calibration = read_stereo_calibration(captures / "calibration.json")
bag, row_error_px = decode_scene(captures / "left", captures / "right", Projector(), calibration)
decoded = np.isfinite(bag.disparity_px[0]).mean()
print(f"Handbag: {decoded:.0%} of pixels decoded, row error {row_error_px:.3f} px")

methods = {name: partial(disparity, method=name) for name in METHODS}
methods["OpenCV SGBM, block 3"] = sgbm
methods["OpenCV SGBM, block 7"] = partial(sgbm, block=7)
for name, method in methods.items():
    found = [(method(scene.left, scene.right, 80), scene.truth) for scene in middlebury]
    bad, error_px = (np.mean([score(*pair) for pair in found]) for score in (bad_share, mean_error_px))
    error_mm, coverage = depth_error_mm(method(ct.left, ct.right, 64), ct.truth, CT_FOCAL_BASELINE)
    on_bag = (method(*bag.images, 96), bag.disparity_px[0])
    print(
        f"{name}: Middlebury {bad:.1%} over 2 px, mean {error_px:.2f} px; "
        f"CT {error_mm:.2f} mm at {coverage:.1%}; "
        f"handbag {bad_share(*on_bag):.1%} over 2 px, mean {mean_error_px(*on_bag):.2f} px",
        flush=True,
    )

for size, disparities in ((middlebury[0].left.shape[1::-1], 80), ((640, 480), 96), ((1280, 1024), 192)):
    pair = (*(cv2.resize(eye, size) for eye in (middlebury[0].left, middlebury[0].right)), disparities)
    for name in ("structured-light", "stripes-only"):
        measure = f"{name}, {size[0]}x{size[1]}, {disparities} disparities, one thread"
        compare(measure, partial(methods[name], *pair), "OpenCV SGBM", partial(sgbm, *pair), rounds=5)
