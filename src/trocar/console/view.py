"""The page that shows a volume in three slices and in 3D, with its outlines, points and sweep."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field

from trocar.console.launch import Calls
from trocar.console.view_layers import Layer, open_layers, simplified
from trocar.console.wire import image
from trocar.core.arrays import Floats
from trocar.core.errors import explained
from trocar.core.validation import Schema, validated
from trocar.formats.marked_points import write_markups
from trocar.ultrasound.slices import SCREEN_AXES, Cut, corners_mm

PAGE = "view"

_SAMPLED_VOXELS = 200_000
_MARGIN_MM = 5.0


class _Wanted(Schema):
    axis: Literal[0, 1, 2]
    position_mm: float
    window: Annotated[float, Field(gt=0)]
    level: float


class _Picked(Schema):
    point_mm: tuple[float, float, float]


class ViewPage:
    def __init__(
        self, files: Sequence[Path], config: Sequence[Path] = (), output: Path | None = None
    ) -> None:
        """A saved point replaces `output`. Without one, each is a new `point-N.mrk.json` in this folder."""
        self._volume, self._layers = open_layers(files, config)
        self._output = output
        if self._volume is None:
            points = np.vstack([layer.all_points_mm() for layer in self._layers])
            self._bounds = np.array([points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM])
            self._step_mm = 0.5
        else:
            corners = corners_mm(self._volume)
            self._bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
            self._step_mm = float(self._volume.spacing_mm.min())
        self.calls: Calls = {"start": lambda _: self._start(), "slice": self._slice, "save": self._save}

    def _start(self) -> dict[str, Any]:
        marked = [layer.points_mm[0] for layer in self._layers if len(layer.points_mm)]
        marked += [layer.mesh.vertices_mm.mean(axis=0) for layer in self._layers if layer.mesh]
        return {
            "bounds_mm": self._bounds,
            "corners_mm": [] if self._volume is None else corners_mm(self._volume),
            "step_mm": self._step_mm,
            "point_mm": np.clip([*marked, self._bounds.mean(axis=0)][0], *self._bounds),
            "screen_axes": SCREEN_AXES,
            "layers": [_described(layer) for layer in self._layers],
            **self._greys(),
        }

    def _greys(self) -> dict[str, Any]:
        """The whole range, and the part to show at first, in which usual tissue is at most mid-grey."""
        voxels = np.zeros(1) if self._volume is None else self._volume.voxels.ravel()
        some = voxels[np.random.default_rng(0).integers(len(voxels), size=_SAMPLED_VOXELS)].astype(float)
        some = np.append(some[np.isfinite(some)], np.nan_to_num(float(np.fmax.reduce(voxels))))
        least, most = some.min(), max(some.max(), some.min() + 1e-6)
        usual, bright = np.percentile(some[some != 0], [50, 99.5]) if some.any() else (most, most)
        bright = max(bright, 2 * usual - least, least + (most - least) / 100)
        return {"range": [least, most], "window": bright - least, "level": (bright + least) / 2}

    def _slice(self, request: Any) -> dict[str, Any]:
        wanted = validated(_Wanted, request)
        cut = Cut.through(self._bounds, wanted.axis, wanted.position_mm, self._step_mm / 2)
        levels = np.full(cut.shape, np.nan) if self._volume is None else cut.of(self._volume)
        grey = (np.nan_to_num((levels - wanted.level) / wanted.window + 0.5).clip(0, 1) * 255).round()
        return {
            "image": image(grey.astype(np.uint8), lossless=True),
            "origin_mm": cut.origin_mm,
            "steps_mm": cut.steps_mm,
            "outlines": [_crossing(layer, cut, wanted.axis) for layer in self._layers],
        }

    def _save(self, request: Any) -> str:
        names = (Path(f"point-{number}.mrk.json") for number in count(1))
        path = self._output or next(name for name in names if not name.exists())
        try:
            write_markups(path, [validated(_Picked, request).point_mm], ["point"])
        except OSError as error:
            raise explained(error) from error
        return str(path.absolute())


def _described(layer: Layer) -> dict[str, Any]:
    mesh = layer.mesh and simplified(layer.mesh)
    return {
        "name": layer.name,
        "vertices": mesh.vertices_mm.round(2) if mesh else [],
        "faces": mesh.triangles if mesh else [],
        "points": layer.points_mm,
        "labels": layer.labels,
        "lines": [line.round(2) for line in layer.lines_mm],
    }


def _crossing(layer: Layer, cut: Cut, axis: int) -> list[Floats]:
    """The lines in which a mask's or a mesh's surface meets a slice."""
    if layer.mask is not None:
        labels, lines = np.nan_to_num(cut.of(layer.mask, order=0)), []
        for label in np.unique(labels[labels > 0]):
            found, _ = cv2.findContours(
                (labels == label).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
            )
            lines += [
                cut.to_mm(np.vstack([ring[:, 0], ring[:1, 0]]).astype(float)).round(2) for ring in found
            ]
        return lines
    if layer.mesh is None:
        return []
    from trimesh import Trimesh, intersections

    mesh = Trimesh(layer.mesh.vertices_mm, layer.mesh.triangles, process=False)
    pieces = intersections.mesh_plane(mesh, np.eye(3)[axis], cut.origin_mm)  # type: ignore[no-untyped-call]
    return list(pieces.round(2))
