"""What a depth or stereo camera publishes in ROS: depth images, point clouds and its calibration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats

MM_PER_M = 1e3
_FLOAT_FIELDS = {7: "f4", 8: "f8"}
_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial")
_DISTORTION_TERMS = 8


def depth_mm(image: NDArray[Any]) -> NDArray[np.float32]:
    """By REP 118, integers are millimetres and floats metres. Zero and infinity mean no measurement."""
    with np.errstate(over="ignore", invalid="ignore"):
        depth = image.astype(np.float32) * np.float32(MM_PER_M if image.dtype.kind == "f" else 1)
    depth[~(np.isfinite(depth) & (depth > 0))] = np.nan
    return depth


def cloud_mm(cloud: Any) -> NDArray[np.float32]:
    """A PointCloud2 as rows x columns x 3, in one column if it is unorganised. NaN marks an unknown point."""
    fields = {field.name: field for field in cloud.fields}
    if not all(axis in fields and fields[axis].datatype in _FLOAT_FIELDS for axis in "xyz"):
        raise ValueError("it has no floating-point fields x, y and z")
    height, width, data = cloud.height, cloud.width, np.frombuffer(cloud.data, np.uint8)
    if not height * width:
        raise ValueError("it has no points")
    # Publishers of one row often leave row_step at zero.
    row_step = cloud.row_step if height > 1 else len(data)
    order = ">" if cloud.is_bigendian else "<"
    places = [(np.dtype(order + _FLOAT_FIELDS[fields[axis].datatype]), fields[axis].offset) for axis in "xyz"]
    if (
        len(data) != height * row_step
        or row_step < width * cloud.point_step
        or any(offset + dtype.itemsize > cloud.point_step for dtype, offset in places)
    ):
        raise ValueError(f"its {len(data)} bytes are no {width}x{height} cloud")
    steps = (row_step, cloud.point_step)
    points = points_mm([np.ndarray((height, width), dtype, data, offset, steps) for dtype, offset in places])
    return points.reshape(-1, 1, 3) if height == 1 else points


def points_mm(axes_m: list[NDArray[Any]]) -> NDArray[np.float32]:
    """From planes of x, y and z. Some cameras put an unknown point at their own origin."""
    with np.errstate(over="ignore", invalid="ignore"):
        x, y, z = (np.multiply(axis, MM_PER_M, dtype=np.float32) for axis in axes_m)
        size = abs(x) + abs(y) + abs(z)
    points = np.stack([x, y, z], axis=-1)
    points[~(np.isfinite(size) & (size > 0))] = np.nan
    return points


def camera_numbers(info: Any) -> Floats:
    """A CameraInfo as 19 numbers, in pixels of the published image.

    fx, fy, cx and cy of the rectified image; width and height; the baseline in mm, for the right camera of
    a pair; fx, fy, cx and cy of the raw image; and its distortion k1, k2, p1, p2, k3, k4, k5 and k6.
    """
    raw, rectified = np.asarray(info.k)[[0, 4, 2, 5]], np.asarray(info.p)[[0, 5, 2, 6]]
    if not raw[0] > 0:
        raise ValueError("the camera is not calibrated")
    terms = np.trim_zeros(np.asarray(info.d, np.float64), "b")
    # A fisheye is no pinhole even when its terms are zero.
    if len(terms) > _DISTORTION_TERMS or (
        info.distortion_model not in _PINHOLE_MODELS and (len(terms) or info.distortion_model)
    ):
        raise ValueError(f"its distortion model, {info.distortion_model[:40]!r}, is not supported")
    baseline_mm = -MM_PER_M * info.p[3] / rectified[0] if rectified[0] else 0.0
    roi, bins = info.roi, np.array([info.binning_x or 1, info.binning_y or 1] * 2)
    crop = np.array([0, 0, roi.x_offset, roi.y_offset])
    numbers: Floats = np.r_[
        ((rectified if rectified[0] else raw) - crop) / bins,
        np.array([roi.width or info.width, roi.height or info.height]) // bins[:2],
        baseline_mm,
        (raw - crop) / bins,
        np.pad(terms, (0, _DISTORTION_TERMS - len(terms))),
    ]
    return numbers
