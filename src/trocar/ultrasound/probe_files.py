"""A probe calibration as a file, and drawn over the frames that it came from."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core import calibration
from trocar.core.errors import InputError
from trocar.core.files import PathLike, atomic_path
from trocar.core.frames import chain, frames_of
from trocar.formats.plus.config import PlusConfig
from trocar.formats.plus.merging import config_text, merged
from trocar.ultrasound.probe_calibration import ProbeCalibration, Scored
from trocar.ultrasound.probe_fit import placed

_LAG = "TrackerLagSec"
_OVERLAY_PX = 800
_FOUND, _EXPECTED = (0, 200, 255), (255, 150, 0)


def save(path: PathLike, found: ProbeCalibration) -> None:
    """In a copy of the configuration if the name ends in .xml, and otherwise as a calibration file."""
    if Path(path).suffix.lower() == ".xml":
        _save_config(Path(path), found)
        return
    sweep, echoes_px = found.fitted.sweep, found.fitted.echoes_px
    file, rows = sweep.tracking.source.path, len(sweep.video)
    calibration.Calibration(
        procedure="calibrate",
        model="probe",
        valid_range={
            "image_size_px": list(sweep.video.shape[1::-1]),
            "wire_columns_px": [float(np.nanmin(echoes_px[..., 0])), float(np.nanmax(echoes_px[..., 0]))],
            "wire_rows_px": [float(np.nanmin(echoes_px[..., 1])), float(np.nanmax(echoes_px[..., 1]))],
        },
        held_out={name: value for name, value in found.quality.items() if np.isfinite(value)},
        fitted_from=[
            calibration.Source(name=file.name, rows=rows)
            if file.is_dir()
            else calibration.Source.from_file(file, rows),
            *(calibration.Source.from_file(config.path, 0) for config in _files(found.config)),
        ],
        parameters={"name": found.name, "matrix": found.matrix.tolist(), "lag_s": found.lag_s},
    ).save(path)


def _save_config(path: Path, found: ProbeCalibration) -> None:
    if path.is_file() and path.stat().st_size and _LAG.encode() not in path.read_bytes():
        cause = "this is not an earlier probe calibration, and what it holds would be lost"
        raise InputError(cause, "Name a new file", file=path)
    fixed = found.config.transforms
    others = {name: fixed[name] for name in fixed if set(frames_of(name)) != set(frames_of(found.name))}
    is_joined = False
    with suppress(InputError):
        is_joined = chain(dict.fromkeys(others, np.eye(4)), found.name) is not None
    if is_joined:
        cause = (
            f"other transforms already chain into {found.name}, and PLUS allows one path between two frames"
        )
        raise InputError(cause, "Remove one of them, or save as .json", file=found.config.path)
    base = found.config.holding("PhantomDefinition")
    text, own = config_text(base.path), PlusConfig(base.path, base.root).transforms
    for name, matrix in others.items():
        if name not in own or not np.array_equal(own[name], matrix):
            text = merged(text, name, matrix, {})
    error_mm = found.quality.get("validation_mm", found.quality["held_out_mm"])
    text = merged(text, found.name, found.matrix, {"Error": f"{error_mm:.4g}", _LAG: f"{found.lag_s:.4f}"})
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.replace(b"\n", b"\r\n") if b"\r\n" in base.path.read_bytes() else text)


def _files(config: PlusConfig | None) -> list[PlusConfig]:
    return [*_files(config.earlier), config] if config else []


def overlays(found: ProbeCalibration, scored: Scored, count: int) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """The worst frame and others evenly spread, each as its number and an RGB picture.

    Blue rings are the echoes taken for wires, and orange crosses are where the calibration puts them.
    """
    sweep, worst_mm = scored.sweep, np.nan_to_num(scored.errors_mm).max(axis=1)
    spread = np.linspace(0, len(worst_mm) - 1, count + 1)[1:-1].round().astype(int)
    rows = sorted({int(worst_mm.argmax()), *spread.tolist()})
    expected_px = found.wires.crossings_px(placed(found.plane, sweep.poses(found.lag_s)))
    zoom = max(1, round(_OVERLAY_PX / max(sweep.video.shape[:2])))
    for row, picture in zip(rows, sweep.pictures(rows), strict=False):
        grey = np.atleast_3d(picture)[..., :3].mean(axis=2)
        grey = (255 * (grey - grey.min()) / (np.ptp(grey) or 1)).astype(np.uint8)
        drawn = np.dstack([grey.repeat(zoom, axis=0).repeat(zoom, axis=1)] * 3)
        for pixels, is_echo in ((scored.echoes_px[row], True), (expected_px[row], False)):
            places = (pixels.reshape(-1, 2) - sweep.origin_px + 0.5) * zoom - 0.5
            for place in (
                places[(abs(places) < 2 * max(drawn.shape)).all(axis=1)].round().astype(int).tolist()
            ):
                if is_echo:
                    cv2.circle(drawn, place, 14, _FOUND, 2, cv2.LINE_AA)
                else:
                    cv2.drawMarker(drawn, place, _EXPECTED, cv2.MARKER_CROSS, 16, 2)
        label = f"frame {sweep.frames[row]}: " + (
            f"up to {worst_mm[row]:.2f} mm" if worst_mm[row] else "not used"
        )
        cv2.putText(drawn, label, (12, 32), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255, 255, 255), 2, cv2.LINE_AA)
        yield int(sweep.frames[row]), drawn
