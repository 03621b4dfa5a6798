"""A scan's recording of format 1, whose reading `scales` held seven quantities."""

from pydantic_core import from_json, to_json

from trocar.formats.recording.layout import DECISIONS
from trocar.formats.recording.run import Run

_SCALES = (
    *("map_side_mm", "probe_width_mm", "probe_thickness_mm", "heading_rad"),
    *("set_force_n", "warning_force_n", "stop_force_n"),
)


def migrated_run(run: Run) -> Run:
    return run


def migrated_messages(topic: str, data: bytes) -> list[tuple[str, bytes]]:
    if topic == DECISIONS and "scales" in (decision := from_json(data))["readings"]:
        decision["readings"] |= zip(_SCALES, decision["readings"].pop("scales"), strict=True)
        data = to_json(decision)
    return [(topic, data)]
