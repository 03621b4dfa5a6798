"""Reconstructing files into files: the work of `trocar stereo`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trocar.core.errors import InputError
from trocar.core.files import atomic_path, refuse_overwriting
from trocar.formats.images import Image, write_image
from trocar.formats.meshes import MESH_SUFFIXES, write_mesh
from trocar.vision.matching.workers import overlapped
from trocar.vision.pairs import TRUSTED
from trocar.vision.reconstruction import Reconstruction, StereoCamera

MAP_SUFFIXES = (".pfm", ".tif", ".tiff", ".npy")
_LEAST_TRUSTED_SHARE = 0.05


@dataclass(frozen=True)
class Outputs:
    main: Path
    """A disparity map or a surface, by its suffix."""
    depth: Path | None = None
    confidence: Path | None = None
    image: Path | None = None
    """The rectified left image."""

    def __post_init__(self) -> None:
        allowed = [
            MAP_SUFFIXES + MESH_SUFFIXES,
            MAP_SUFFIXES,
            (*MAP_SUFFIXES, ".png"),
            (".png", ".jpg", ".tif"),
        ]
        for path, suffixes in zip(vars(self).values(), allowed, strict=True):
            if path is not None and path.suffix.lower() not in suffixes:
                raise InputError(
                    "cannot write this kind of file", f"Use one of {', '.join(suffixes)}", file=path
                )
        if len(set(map(os.path.realpath, self.paths))) < len(self.paths):
            raise InputError("two outputs have the same name", "Give each its own")

    @property
    def paths(self) -> list[Path]:
        return [path for path in vars(self).values() if path is not None]

    def numbered(self, frame: int) -> "Outputs":
        return Outputs(
            **{name: path.with_stem(f"{path.stem}_{frame:06}") for name, path in vars(self).items() if path}
        )


def export_frames(
    camera: StereoCamera,
    pairs: Iterable[tuple[Image, Image]],
    outputs: Outputs,
    *,
    numbered: bool = False,
    sources: Iterable[Path] = (),
) -> Iterator[dict[str, Any]]:
    """Reconstruct and save each pair, and yield its figures. No file in `sources` is overwritten.

    While one pair is matched, the next is read and the one before is saved.
    """
    protected = set(map(os.path.realpath, sources))

    def reconstruct(pair: tuple[Image, Image]) -> Reconstruction:
        frame = camera.reconstruct(*pair)
        if camera.check and not numbered and frame.trusted_share < _LEAST_TRUSTED_SHARE:
            raise InputError(
                f"only {frame.trusted_share:.0%} of the left image was found in the right",
                "Give two lit, rectified views of one scene, and a large enough --max-disparity",
            )
        return frame

    def save(index: int, frame: Reconstruction) -> dict[str, Any]:
        names = outputs.numbered(index) if numbered else outputs
        for path in names.paths:
            refuse_overwriting(path, *protected & {os.path.realpath(path)})
        return {"file": str(names.main), **_figures(frame), **_save(frame, names, may_be_empty=numbered)}

    return overlapped(lambda each: save(*each), enumerate(overlapped(reconstruct, pairs)))


def _figures(frame: Reconstruction) -> dict[str, Any]:
    figures: dict[str, Any] = {"trusted_share": frame.trusted_share}
    trusted = frame.disparity[::4, ::4][frame.confidence[::4, ::4] >= TRUSTED]
    if len(trusted):
        # NumPy sorts several times faster than it finds percentiles.
        ranks = np.array([0.01, 0.5, 0.99]) * (len(trusted) - 1)
        figures["disparity_px"] = np.sort(trusted)[ranks.round().astype(int)].astype(float)
    if frame.rectifier is not None:
        figures["baseline_mm"] = frame.rectifier.baseline_mm
        if len(trusted):
            figures["depth_mm"] = frame.rectifier.depth_mm(figures["disparity_px"])[::-1]
    return figures


def _save(frame: Reconstruction, names: Outputs, may_be_empty: bool) -> dict[str, Any]:
    # Whatever can be refused comes before the first file.
    maps = [(names.depth, frame.depth_mm() if names.depth else None), (names.confidence, frame.confidence)]
    figures = {}
    if names.main.suffix.lower() in MESH_SUFFIXES:
        mesh = frame.surface()
        if not len(mesh.triangles) and not may_be_empty:
            raise InputError(
                "no piece of surface was seen well enough", "Check the light, focus and calibration"
            )
        write_mesh(names.main, mesh)
        figures["triangles"] = len(mesh.triangles)
    else:
        maps.append((names.main, frame.disparity))
    for path, values in [*maps, (names.image, frame.image)]:
        if path is not None and values is not None:
            _write_map(path, values)
    return figures


def _write_map(path: Path, values: Image) -> None:
    if path.suffix.lower() == ".npy":
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.save(file, values)
    elif path.suffix.lower() == ".png" and values.dtype == np.float32:
        write_image(path, np.rint(255 * values).astype(np.uint8))
    else:
        write_image(path, values)
