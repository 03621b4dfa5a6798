"""What a procedure adds to the report of a recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trocar.formats.recording.history import History


@dataclass(frozen=True)
class Outcomes:
    figures: Callable[[History], Mapping[str, Any]]
    """What the run achieved, by names that carry their units."""
    plotted: Sequence[str] = ()
    """The readings to draw against time."""
    truths: Mapping[str, str] = field(default_factory=dict)
    """For each reading that can be scored, the phantom's name for the same quantity in the same frame."""
