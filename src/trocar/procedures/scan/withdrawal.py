"""Volumes without the frames that a camera's guide took back."""

from collections.abc import Iterable
from pathlib import Path

from trocar.core.supervisor import Tick
from trocar.formats.volumes import Volume, write_volume
from trocar.procedures.scan import imaging
from trocar.procedures.scan.landmarks import Finding


def volume_of(ticks: Iterable[Tick], spacing_mm: float = 0.5) -> Volume:
    """The volume of a scan's steady frames, in the mesh's frame."""
    return imaging.volume_of(without_withdrawn(ticks), spacing_mm)


def save_volume(ticks: Iterable[Tick], path: Path) -> list[str]:
    """The volume that the console shows, which is the last that was begun. Gives notes on it."""
    latest: list[Tick] = []
    for tick in without_withdrawn(ticks):
        latest.append(tick)
        if tick.outcome.readings.get("tissue") in (Finding.SHIFTED, Finding.MISPLACED, Finding.REPLANNED):
            latest.clear()
    taken = imaging.steady_frames(latest)
    write_volume(path, taken.volume())
    return taken.notes()


def without_withdrawn(ticks: Iterable[Tick]) -> list[Tick]:
    """The ticks that bear on a volume, less the frames from while the tissue may have been moving."""
    kept: list[Tick] = []
    for tick in ticks:
        readings = tick.outcome.readings
        if isinstance(from_s := readings.get("withdrawn_from_s"), float):
            kept = [
                each for each in kept if each.outcome.time_s <= from_s or "tissue" in each.outcome.readings
            ]
        if "image_to_mesh" in readings or "tissue" in readings:
            kept.append(tick)
    return kept
