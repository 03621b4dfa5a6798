"""trocar's recordings: MCAP files that hold every input, action and decision of a run."""

from trocar.formats.recording.reader import Recording, is_recording
from trocar.formats.recording.run import Composition, DeviceStatus, Label, Member, Run, Status, StreamStatus

__all__ = [
    "Composition",
    "DeviceStatus",
    "Label",
    "Member",
    "Recording",
    "Run",
    "Status",
    "StreamStatus",
    "is_recording",
]
