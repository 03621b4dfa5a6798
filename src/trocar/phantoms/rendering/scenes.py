"""Random surgical scenes: a folded bed of tissue, with organs and instruments in front of it."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.phantoms.rendering.stereo import Body, Endoscope, Material, StereoFrame, render

TRAINING_TEXTURES = range(48)
"""The seeds of the textures that the shipped networks have seen."""

_BED_CELL_PX = 8


def random_frame(
    rng: np.random.Generator, width: int, height: int, disparity_px: float, textures: Sequence[int]
) -> StereoFrame:
    """A new scene, endoscope and lamp. The bed of tissue lies at about `disparity_px`."""
    exposure = np.exp(rng.uniform(np.log(0.04), np.log(0.35)))
    endoscope = Endoscope(
        width,
        height,
        focal_px=rng.uniform(220, 450),
        lamp_mm=(rng.uniform(-4, 8), rng.uniform(-6, 6), 0.0),
        exposure=(exposure, exposure * np.exp(rng.normal(0, 0.1))),
        gamma=rng.uniform(1.6, 2.4),
        blur_px=rng.uniform(0.4, 1.1),
        noise_levels=rng.uniform(0.5, 3.5),
    )
    texel_mm = endoscope.baseline_mm / disparity_px
    bodies = [Body(*_bed(rng, endoscope, disparity_px), _tissue(rng, texel_mm, textures))]
    for _ in range(rng.integers(4)):
        near_px = disparity_px + rng.uniform(0.1, 1) * min(0.6 * disparity_px, 22)
        radii_px = rng.uniform(15, 70, 2)
        organ = _rounded(rng, endoscope, near_px, radii_px, lumpiness=0.12)
        bodies.append(Body(*organ, _tissue(rng, texel_mm, textures)))
    if rng.random() < 0.4:
        near_px = disparity_px + rng.uniform(0.3, 1) * min(0.8 * disparity_px, 25)
        shaft = _rounded(rng, endoscope, near_px, np.array([200, rng.uniform(5, 18)]), lumpiness=0)
        grey = rng.uniform(0.05, 0.7)
        steel = Material((grey, grey, grey), textures[0], texel_mm, 0.0, 0.1, 0.01, 1.5, 80.0)
        bodies.append(Body(*shaft, steel))
    return render(bodies, endoscope, rng)


def unseen_frame(seed: int) -> StereoFrame:
    """A scene for scoring, with a mean disparity near 16 px and textures that training never draws."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[1]))
    return random_frame(rng, 320, 256, 15.2, rng.integers(1000, 2**31, 4).tolist())


def _tissue(rng: np.random.Generator, texel_mm: float, textures: Sequence[int]) -> Material:
    red = rng.uniform(0.3, 0.9)
    return Material(
        colour=(red, red * rng.uniform(0.25, 0.8), red * rng.uniform(0.25, 0.6)),
        texture_seed=textures[int(rng.integers(len(textures)))],
        texel_mm=texel_mm * rng.uniform(0.8, 2.5),
        texture_angle_rad=rng.uniform(0, 2 * np.pi),
        contrast=np.exp(rng.uniform(np.log(0.12), np.log(1.6))),
        ripple=rng.uniform(0.02, 0.2),
        gloss=rng.uniform(0, 6),
        shininess=rng.uniform(200, 1500),
    )


def _bed(rng: np.random.Generator, endoscope: Endoscope, disparity_px: float) -> tuple[Floats, Ints]:
    """A tilted sheet with swellings and creases, wide enough to fill both views."""
    columns = np.arange(-_BED_CELL_PX, endoscope.width + 2 * disparity_px + 2 * _BED_CELL_PX, _BED_CELL_PX)
    rows = np.arange(-_BED_CELL_PX, endoscope.height + 2 * _BED_CELL_PX, _BED_CELL_PX)
    pixels = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2) - endoscope.centre_px
    relief = pixels @ rng.normal(0, (0.0008, 0.0016)) + rng.uniform(0, 0.12) * _waves(rng, pixels / 45)
    relief += rng.uniform(0, 0.08) * (np.abs(_waves(rng, pixels / 40)) - 0.8)
    disparities = disparity_px * np.exp(0.5 * np.tanh(2 * relief))
    return _in_space(pixels, disparities, endoscope), _grid_faces(len(rows), len(columns))


def _rounded(
    rng: np.random.Generator, endoscope: Endoscope, disparity_px: float, radii_px: Floats, lumpiness: float
) -> tuple[Floats, Ints]:
    """A lumpy ellipsoid, turned at random, with its centre in view."""
    rings, spokes = 17, 25
    polar, around = np.meshgrid(
        np.linspace(0, np.pi, rings), np.linspace(0, 2 * np.pi, spokes), indexing="ij"
    )
    sphere = np.stack(
        [np.cos(polar), np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around)], axis=-1
    )
    sphere = sphere.reshape(-1, 3)
    shape = sphere * (1 + lumpiness * _waves(rng, 2 * sphere))[:, None] * (*radii_px, 0.6 * radii_px.min())
    angle = rng.uniform(0, np.pi)
    offsets = shape[:, :2] @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    depth_px = shape[:, 2] + offsets @ rng.normal(0, 0.25, 2)
    pixels = offsets + rng.uniform(-1, 1, 2) * endoscope.centre_px
    disparities = disparity_px * np.exp(-depth_px / endoscope.focal_px)
    return _in_space(pixels, disparities, endoscope), _grid_faces(rings, spokes)


def _waves(rng: np.random.Generator, points: Floats, count: int = 6) -> Floats:
    """A smooth random function with unit variance, which changes over about a unit of length."""
    phases = points @ rng.normal(size=(points.shape[1], count)) + rng.uniform(0, 2 * np.pi, count)
    return np.asarray(np.sin(phases).sum(axis=1) * np.sqrt(2 / count))


def _in_space(pixels: Floats, disparities_px: Floats, endoscope: Endoscope) -> Floats:
    rays = np.column_stack([pixels, np.full(len(pixels), endoscope.focal_px)])
    return np.asarray(rays * (endoscope.baseline_mm / disparities_px)[:, None])


@cache
def _grid_faces(rows: int, columns: int) -> Ints:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.reshape(corner + np.array([0, 1, columns, 1, columns + 1, columns]), (-1, 3))
