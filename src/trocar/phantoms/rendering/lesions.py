"""Ultrasound volumes of a lobed lesion in speckled tissue, whose shape is known."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from trocar.core.arrays import Bools, Floats
from trocar.core.frames import apply
from trocar.formats.volumes import Volume


class SimulatedLesion(NamedTuple):
    volume: Volume
    mask: Bools
    centre_mm: Floats
    edge_mm: Floats
    """Points all over its surface."""
    volume_mm3: float


def lesion_volume(seed: int, *, contrast_db: float | None = None, side_mm: float = 48.0) -> SimulatedLesion:
    """An ellipsoid of about 8 to 24 mm with up to three lobes, beside a vessel, on a turned and uneven grid.

    Unless given, it is 6 to 25 dB darker than the tissue, or 6 to 12 dB brighter.
    """
    rng = np.random.default_rng(seed)
    spacing_mm, index_to_mm = rng.uniform(0.5, 0.9, 3), np.eye(4)
    size = np.rint(side_mm / spacing_mm).astype(int)
    index_to_mm[:3] = np.column_stack([_turn(rng) * spacing_mm, rng.uniform(-100, 100, 3)])
    points = apply(index_to_mm, np.moveaxis(np.indices(size[::-1].tolist())[::-1], 0, -1).astype(float))
    middle = apply(index_to_mm, size / 2) + rng.uniform(-2, 2, 3)
    radius_mm = rng.uniform(4, 12)
    axes = _turn(rng) * radius_mm * rng.uniform(0.75, 1.25, 3)
    balls = [(np.zeros(3), 1.0)]
    balls += [(_turn(rng)[0] * rng.uniform(0.5, 0.7), rng.uniform(0.5, 0.65)) for _ in range(rng.integers(4))]
    local = (points - middle) @ np.linalg.inv(axes).T
    mask = np.any([((local - centre) ** 2).sum(axis=-1) < radius**2 for centre, radius in balls], axis=0)
    outwards = rng.normal(size=(1000, 3))
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    edge = np.vstack([centre + radius * outwards for centre, radius in balls])
    edge = edge[np.all([np.linalg.norm(edge - at, axis=1) > radius - 1e-9 for at, radius in balls], axis=0)]

    drawn_db = rng.uniform(6, 12) if rng.random() < 0.35 else -rng.uniform(6, 25)
    beside, along, _ = _turn(rng)
    from_vessel = np.cross(points - middle - beside * (radius_mm * rng.uniform(1.3, 2) + 2), along)
    echo_db = np.where(np.linalg.norm(from_vessel, axis=-1) < rng.uniform(1, 3), -25.0, 0.0)
    echo_db[mask] = drawn_db if contrast_db is None else contrast_db
    scatterers = rng.normal(size=(2, *mask.shape)) * 10 ** (echo_db / 20)
    beam_voxels = rng.uniform([0.4, 0.3, 0.2], [0.9, 0.6, 0.4]) / spacing_mm[::-1]
    envelope = np.hypot(*ndimage.gaussian_filter(scatterers, (0, *beam_voxels)))
    gain_db = (points - middle) @ rng.normal(0, 0.06, 3)
    grey = 120 + rng.uniform(3, 5) * (20 * np.log10(envelope / np.median(envelope)) + gain_db)
    volume = Volume(grey.clip(0, 255).astype(np.uint8), index_to_mm)
    volume_mm3 = float(mask.sum() * spacing_mm.prod())
    return SimulatedLesion(volume, mask, points[mask].mean(axis=0), middle + edge @ axes.T, volume_mm3)


def _turn(rng: np.random.Generator) -> Floats:
    return np.asarray(Rotation.random(rng=rng).as_matrix())
