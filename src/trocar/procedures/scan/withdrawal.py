"""Volumes without the frames that a camera's guide took back."""

from collections.abc import Iterable

from trocar.core.supervisor import Tick
from trocar.formats.volumes import Volume
from trocar.procedures.scan import imaging


def volume_of(ticks: Iterable[Tick], spacing_mm: float = 0.5) -> Volume:
    """The volume of a scan's steady frames, in the mesh's frame."""
    return imaging.volume_of(without_withdrawn(ticks), spacing_mm)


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
