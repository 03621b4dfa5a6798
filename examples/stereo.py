"""Recover a dome of simulated tissue from a stereo pair, and compare the mesh with the true shape."""

import cv2
import numpy as np

from trocar import vision
from trocar.formats.stereo_calibration import Lens, StereoCalibration

FOCAL_PX, BASELINE_MM, WIDTH, HEIGHT = 500.0, 4.5, 640, 480


def true_depth_mm(x_mm, y_mm):
    return 70 - 12 * np.exp(-(x_mm**2 + y_mm**2) / 500)


def photograph(paint, camera_x_mm):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    depth_mm = np.float32(70)
    for _ in range(12):  # Follow each pixel's ray until it meets the tissue.
        x_mm = camera_x_mm + (columns - WIDTH / 2) / FOCAL_PX * depth_mm
        y_mm = (rows - HEIGHT / 2) / FOCAL_PX * depth_mm
        depth_mm = true_depth_mm(x_mm, y_mm)
    return cv2.remap(paint, 500 + 8 * x_mm, 500 + 8 * y_mm, cv2.INTER_LINEAR)


paint = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (1000, 1000), np.uint8), (0, 0), 1.5)
left, right = photograph(paint, 0), photograph(paint, BASELINE_MM)

# With your own camera: calibration = vision.read_stereo_calibration("calibration.yaml")
lens = Lens(np.array([[FOCAL_PX, 0, WIDTH / 2], [0, FOCAL_PX, HEIGHT / 2], [0, 0, 1]]), np.zeros(5))
calibration = StereoCalibration((lens, lens), np.column_stack([np.eye(3), [-BASELINE_MM, 0, 0]]))

frame = vision.StereoCamera(calibration).reconstruct(left, right)
mesh = frame.surface()  # trocar.formats.meshes.write_mesh("dome.ply", mesh) saves it.
x_mm, y_mm, z_mm = mesh.vertices_mm.T
print(f"{frame.trusted_share:.0%} of the pixels trusted, {len(mesh.triangles)} triangles")
print(f"Mean depth error (simulated): {np.abs(z_mm - true_depth_mm(x_mm, y_mm)).mean():.2f} mm")
