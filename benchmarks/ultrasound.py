"""Frames into a volume against vectorised NumPy, and reading a sweep against SimpleITK."""

import itertools

import numpy as np
import SimpleITK
from timing import DATA, compare

from trocar.core.samples import Kind
from trocar.formats.plus.config import PlusConfig
from trocar.formats.sources import open_source
from trocar.formats.tracking import Tracking
from trocar.ultrasound import Grid, ReconstructionSettings, Reconstructor

SPINE = DATA / "recordings" / "plus_spine_sweep"
SWEEP = SPINE / "SpinePhantomFreehand.igs.mha"


def numpy_mean(frames, poses, grid, spacing_mm, linear):
    """Separable coordinates in float32 and `np.add.at`, which is quicker here than `np.bincount`."""
    size = np.array(grid.size) + 2
    total, weight = np.zeros((2, size.prod()), np.float32)
    rows, columns = (np.arange(length, dtype=np.float32) for length in frames[0].shape)
    for frame, pose in zip(frames, poses, strict=True):
        to_index = pose[:3].copy()
        to_index[:, 3] -= grid.origin_mm
        to_index = (to_index / np.array(spacing_mm)[:, None]).astype(np.float32)
        shift = np.float32(0 if linear else 0.5)
        points = [(a * columns + (b * rows + c + shift)[:, None]).ravel() for a, b, _, c in to_index]
        x, y, z = (axis.astype(np.intp) for axis in points)
        index, values = x + size[0] * (y + size[1] * z), frame.ravel().astype(np.float32)
        if not linear:
            np.add.at(total, index, values)
            np.add.at(weight, index, np.float32(1))
            continue
        shares = [(1 - part, part) for part in (axis - np.floor(axis) for axis in points)]
        for i, j, k in itertools.product((0, 1), repeat=3):
            share, corner = (
                shares[0][i] * shares[1][j] * shares[2][k],
                index + i + size[0] * (j + size[1] * k),
            )
            np.add.at(total, corner, share * values)
            np.add.at(weight, corner, share)
    return total, weight


def ours(frames, poses, grid, settings):
    volume = Reconstructor(settings, grid)
    for frame, pose in zip(frames, poses, strict=True):
        volume.add(frame, pose)


def frames_into_volume(name, config):
    source, config = open_source(SWEEP), PlusConfig.load(config)
    video, settings = source.stream(None, Kind.IMAGE), ReconstructionSettings.from_config(config)
    frames, poses = list(video.values()), Tracking(source, config).at("ImageToReference", video.time_s)
    grid = Grid.around(poses, video.shape, settings)
    compare(
        f"{len(frames)} frames of 820 x 616 into a volume, {name}",
        lambda: ours(frames, poses, grid, settings),
        "NumPy",
        lambda: numpy_mean(frames, poses, grid, settings.output_spacing, name == "linear"),
        rounds=5,
    )


def reading(path):
    compare(
        f"Reading {path.name}",
        lambda: sum(1 for _ in open_source(path).stream(None, Kind.IMAGE).values()),
        "SimpleITK",
        lambda: SimpleITK.ReadImage(path),
    )


if __name__ == "__main__":
    frames_into_volume("nearest", next(SPINE.glob("*NN_MEAN.xml")))
    frames_into_volume("linear", next(SPINE.glob("*ReconstructionOnly.xml")))
    reading(SWEEP)
    reading(DATA / "recordings" / "plus_nwire_sweep" / "NwirePhantomFreehand.igs.mha")
