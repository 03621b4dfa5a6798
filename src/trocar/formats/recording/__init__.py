"""trocar's recordings: MCAP files that hold every input, action and decision of a run."""

from trocar.formats.recording.run import Label, Run

__all__ = ["Label", "Run"]
