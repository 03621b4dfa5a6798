"""The files that `trocar view` shows, each as what it is: a volume, an outline, points or a sweep."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.estimation.poses import is_known
from trocar.formats.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from trocar.formats.meshes import MODEL_SUFFIXES, Mesh, read_mesh
from trocar.formats.points import read_points
from trocar.formats.raster_headers import SUFFIXES, open_raster
from trocar.formats.text import read_text
from trocar.formats.volumes import Volume, is_volume
from trocar.geometry.mask_surface import surface_around
from trocar.ultrasound.placed_sweep import place_sweep

_MOST_LABELS = 32
_MOST_FRAMES, _MOST_POINTS = 40, 2000
_MASK_CELLS, _MOST_TRIANGLES = 48, 6000


@dataclass(frozen=True)
class Layer:
    name: str
    mesh: Mesh | None = None
    mask: Volume | None = None
    points_mm: Floats = field(default_factory=lambda: np.empty((0, 3)))
    labels: Sequence[str] = ()
    lines_mm: Sequence[Floats] = ()

    def all_points_mm(self) -> Floats:
        return np.vstack([self.points_mm, *self.lines_mm, *([self.mesh.vertices_mm] if self.mesh else [])])


def open_layers(files: Sequence[Path], config: Sequence[Path] = ()) -> tuple[Volume | None, list[Layer]]:
    """The volume in grey, and what is drawn over it. Without a volume, a sweep is reconstructed."""
    config = [*config, *(file for file in files if file.suffix.lower() == ".xml")]
    greys, layers, sweeps = [], [], []
    for file in (file for file in files if file not in config):
        suffix = file.suffix.lower()
        if suffix in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".dcm"):
            raise InputError("a picture has no place in space", "Give a volume or a tracked sweep", file=file)
        if suffix in MODEL_SUFFIXES:
            mesh = read_mesh(file)
            layers.append(Layer(file.name, mesh) if len(mesh.triangles) else _marks(file))
        elif suffix not in (*SUFFIXES, ".mcap", ".bag", ".db3"):
            layers.append(_marks(file))
        elif suffix not in SUFFIXES or (volume := _volume(file)) is None:
            sweeps.append(file)
            layers.append(_sweep(file, config))
        elif _is_mask(file, volume):
            layers.append(Layer(file.name, _surface(volume), volume))
        else:
            greys.append((file, volume))
    if len(greys) > 1:
        cause = f"this and {greys[0][0].name} are both grey volumes"
        raise InputError(cause, "View one at a time, or end a mask's name in .seg.nrrd", file=greys[1][0])
    if not greys and sweeps and config:
        from trocar.ultrasound import reconstruct

        return reconstruct(sweeps[0], config).volume, layers
    if not greys and not any(len(layer.all_points_mm()) for layer in layers):
        raise InputError("there is nothing to show", "Give a volume, a sweep, an outline or points")
    return greys[0][1] if greys else None, layers


def _volume(file: Path) -> Volume | None:
    raster = open_raster(file)
    if file.name.lower().endswith(".seg.nrrd"):  # Slicer keeps segments that overlap in layers.
        layered = tuple(axis for axis, role in enumerate(raster.roles) if role != "space")
        return Volume(raster.array().max(axis=layered), raster.index_to_lps)
    if not is_volume(raster):
        return None
    channels = tuple(axis for axis, role in enumerate(raster.roles) if role == "channel")
    return Volume(raster.array().max(axis=channels) if channels else raster.array(), raster.index_to_lps)


def _is_mask(file: Path, volume: Volume) -> bool:
    voxels, most = volume.voxels, volume.voxels.max()
    if file.name.lower().endswith(".seg.nrrd"):
        return True
    is_numbered = voxels.dtype.kind in "iu" and most <= _MOST_LABELS and voxels.min() >= 0
    return bool(is_numbered or np.count_nonzero(voxels) == np.count_nonzero(voxels == most))


def _surface(mask: Volume) -> Mesh | None:
    from scipy import ndimage

    boxes = ndimage.find_objects((mask.voxels > 0).view(np.uint8))
    if not boxes:
        return None
    inside = mask.voxels[boxes[0]] > 0
    stride = -(-np.array(inside.shape) // _MASK_CELLS)
    kept = ndimage.maximum_filter(inside, stride)[tuple(slice(None, None, step) for step in stride)]
    vertices, triangles = surface_around(kept.T)
    start = np.array([span.start for span in boxes[0]])
    return Mesh(apply(mask.index_to_mm, vertices * stride[::-1] + start[::-1]), triangles)


def simplified(mesh: Mesh) -> Mesh:
    """Few enough triangles for a page to turn, by merging the vertices in ever larger cells."""
    (vertices, triangles, _), cell_mm = mesh, np.ptp(mesh.vertices_mm, axis=0).max() / 64 + 1e-9
    while len(triangles) > _MOST_TRIANGLES:
        cells = ((vertices - vertices.min(axis=0)) // cell_mm).astype(np.int64) @ [1, 1 << 8, 1 << 16]
        merged = np.unique(cells, return_inverse=True)[1]
        vertices = (
            np.column_stack([np.bincount(merged, axis) for axis in vertices.T]) / np.bincount(merged)[:, None]
        )
        triangles = np.sort(merged[triangles], axis=1)
        triangles, cell_mm = np.unique(triangles[np.diff(triangles).all(axis=1)], axis=0), 1.3 * cell_mm
    return Mesh(vertices, triangles)


def _marks(file: Path) -> Layer:
    points = read_points(file)
    kept = np.flatnonzero(is_known(points.positions_mm))
    kept = kept[:: 1 + len(kept) // _MOST_POINTS]
    markups = (
        json.loads(read_text(file, limits.TABLE_BYTES))["markups"] if file.suffix.lower() == ".json" else []
    )
    if len(markups) == 1 and markups[0].get("type") in ("Curve", "Line"):
        return Layer(file.name, lines_mm=[points.positions_mm[kept]])
    labels = [points.labels[index] for index in kept.tolist()] if len(points.labels) else []
    return Layer(file.name, points_mm=points.positions_mm[kept], labels=labels)


def _sweep(file: Path, config: Sequence[Path]) -> Layer:
    """The borders of some of its frames, and the path of the probe's face."""
    try:
        placed, (rows, columns, *_), _ = place_sweep(file, config)
    except InputError as error:
        if not config and "chain of transforms" in error.cause:
            raise InputError(error.cause, "Give its PLUS configuration too", file=file) from None
        raise
    placed = placed[is_known(placed)]
    border = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]]) * [columns, rows, 0] - [
        0.5,
        0.5,
        0,
    ]
    path = (placed[:: 1 + len(placed) // _MOST_POINTS] @ [(columns - 1) / 2, 0, 0, 1])[:, :3]
    frames = [apply(matrix, border) for matrix in placed[:: 1 + len(placed) // _MOST_FRAMES]]
    return Layer(file.name, lines_mm=[path, *frames])
