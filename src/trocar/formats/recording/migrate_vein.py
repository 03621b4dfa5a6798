"""Format 1 of `vein`: `vessels` was JSON that held the outlines too, and `veins_px` had a third column."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from trocar.core.samples import Kind
from trocar.formats.recording import layout, messages
from trocar.formats.recording.run import Run

_REASONS = (
    *("not watched for a heartbeat", "no clear flow or pulse or compression"),
    *("the outline may hold more than one vessel", "the network disagrees with the signs"),
    *("the picture is frozen", "steady flow", "compression", "pulsing flow", "pulsing wall"),
)
_KINDS = ("background", "vein", "artery", "unknown")
_SIZES = ("across_mm", "down_mm", "width_mm", "height_mm")


def migrated_run(run: Run) -> Run:
    return run.model_copy(update={"inputs": run.inputs | {"vessels": Kind.SIGNAL, "outlines": Kind.SIGNAL}})


def migrated_messages(topic: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    if topic == layout.INPUTS + "vessels":
        sample = messages.decode_sample("vessels", data)
        for name, rows in _tables(from_json(str(sample.value))).items():
            numbers = np.array(rows, float).ravel()
            yield layout.INPUTS + name, messages.encode_sample(sample._replace(value=numbers))
    elif topic in (layout.DECISIONS, layout.STATUS):
        fields = from_json(data)
        if topic == layout.STATUS:
            streams = fields["streams"]
            streams |= {"outlines": streams["vessels"]} if "vessels" in streams else {}
        else:
            fields["health"]["outlines"] = "waiting" if fields["health"]["vessels"] == "waiting" else "ok"
            if (veins := fields["readings"].get("veins_px")) is not None:
                fields["readings"] |= _split(veins)
        yield topic, to_json(fields)
    else:
        yield topic, data


def _tables(seen: dict[str, Any]) -> dict[str, list[list[float]]]:
    lumens = [
        [one["track"], _REASONS.index(one["reason"]), *map(one.get, _SIZES), *one["bounds_mm"], one["jumped"]]
        for one in seen["lumens"]
    ]
    corners = [
        [number, _KINDS.index(outline["kind"]), *corner]
        for number, outline in enumerate(seen["outlines"])
        for corner in outline["points_px"]
    ]
    return {"vessels": lumens, "outlines": corners}


def _split(veins: Any) -> dict[str, Any]:
    """A large array is packed, and on most ticks leaves only a checksum, which stands for the last one."""
    if isinstance(veins, list):
        return {"veins_px": [row[:2] for row in veins], "vein_suitability": [row[2] for row in veins]}
    is_whole = "data" in veins
    rows = np.frombuffer(b64decode(veins["data"])).reshape(-1, 3) if is_whole else np.empty(veins["shape"])
    return {
        name: veins | {"shape": part.shape} | ({"data": b64encode(part.tobytes())} if is_whole else {})
        for name, part in (("veins_px", rows[:, :2]), ("vein_suitability", rows[:, 2]))
    }
