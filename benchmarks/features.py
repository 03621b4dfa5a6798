"""What only the API or a live run offers, beside what a lab would write instead. All inputs are simulated."""

from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
from timing import compare, median_seconds, spell

from trocar.core.samples import Sample
from trocar.formats.ros_depth import cloud_mm, depth_mm
from trocar.formats.ros_images import image_of
from trocar.phantoms.rendering.duplex import Needle, render_duplex
from trocar.phantoms.rendering.examinations import random_scanner
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.camera import WatchedPhantom
from trocar.procedures.scan.perception import SurfacePerception
from trocar.ultrasound.vascular.needle import find_needle

random = np.random.default_rng(0)


def needle(side_px):
    scanner, doppler = random_scanner(random)
    shaft = Needle(np.array([0, -17.0, -5]), np.array([0, 0, 5.0]), 0.51, 15)
    picture = render_duplex(Limb(0, 28), [], scanner, random, doppler, needle=shaft).image
    picture, px_per_mm = cv2.resize(picture, (side_px, side_px)), side_px / scanner.width_mm
    line_px = np.array([[side_px / 2, 3.5 * px_per_mm], [side_px / 2, 8 * px_per_mm]])

    def hough():
        grey = cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (0, 0), 0.13 * px_per_mm)
        return cv2.HoughLinesP(cv2.Canny(grey, 100, 200), 1, np.pi / 180, 20)

    ours = partial(find_needle, picture, *line_px, 3 * px_per_mm, 0.8 * px_per_mm)
    compare(f"A needle in {side_px} x {side_px} pixels", ours, "OpenCV's Hough lines", hough, calls=5)


def scan_from_camera(kind, radius_mm):
    """No peer plans a sweep or checks an arm's reach."""
    bench = set_up(Setup(cortex(), (0, 0, 0), radius_mm, {"output": "servo"}))
    phantom = WatchedPhantom(bench, cortex(), kind, 0)
    frames = {name: Sample(name, 0.0, image) for name, image in phantom.photograph().items()}
    facing = (0.0, 1.0, 0.0)
    asked = {
        "arm_mm": np.linspace([0, 0, 0], [0, 0, 300], 10),
        "asked": np.array([1, 0.5, 0.5, radius_mm, *facing]),
    }
    answers = []
    (seconds,) = median_seconds(
        lambda: SurfacePerception(phantom.site, bench.settings, answers.append).see(frames, asked), rounds=3
    )
    assert '"refusal":null' in answers[-1], answers[-1]
    print(
        f"From a click to a plan, {kind}, radius {radius_mm} mm: trocar {spell(seconds)}, no peer", flush=True
    )


def ros_pictures(rows, columns):
    """As the ROS 2 link and bags decode them. The peers check nothing, and mark no unknown point."""
    size = f"{columns} x {rows}"
    picture = cv2.GaussianBlur(random.integers(0, 256, (rows, columns, 3), np.uint8), (0, 0), 2)
    packed = SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", picture)[1])
    decode = partial(cv2.imdecode, packed.data, cv2.IMREAD_COLOR_RGB)
    compare(f"A compressed image of {size}", partial(image_of, packed), "OpenCV", decode)
    depths = random.integers(0, 900, (rows, columns), np.uint16)
    compare(
        f"A depth image of {size}",
        partial(depth_mm, depths),
        "NumPy",
        lambda: np.where(depths > 0, depths.astype(np.float32), np.nan),
    )
    points = random.random((rows, columns, 4), np.float32)
    fields = [SimpleNamespace(name=axis, datatype=7, offset=4 * place) for place, axis in enumerate("xyz")]
    layout = {"height": rows, "width": columns, "point_step": 16, "row_step": 16 * columns}
    cloud = SimpleNamespace(fields=fields, data=points.tobytes(), is_bigendian=False, **layout)
    compare(f"A point cloud of {size}", partial(cloud_mm, cloud), "NumPy", lambda: points[..., :3] * 1000)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    needle(192)
    needle(640)
    scan_from_camera("depth", 12)
    scan_from_camera("stereo", 25)
    ros_pictures(480, 640)
    ros_pictures(1080, 1920)
