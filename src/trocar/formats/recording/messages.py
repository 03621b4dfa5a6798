"""Ticks as JSON messages, and back. Numbers survive exactly, so a replay gets the very same inputs."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from trocar.core.alarms import Alarm, Severity
from trocar.core.estimate import Estimate
from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.core.streams import Health
from trocar.core.supervisor import Outcome
from trocar.formats.recording.run import DeviceStatus, Status, StreamStatus

MOST_NUMBERS_LISTED = 64
"""A larger array is packed as bytes."""

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_IMAGE_ENCODINGS = {("|u1", 1): "mono8", ("|u1", 3): "rgb8", ("<u2", 1): "mono16", ("<f4", 1): "32FC1"}


def encode_sample(sample: Sample) -> bytes:
    fields: dict[str, Any] = {"time_s": sample.time_s, "valid": sample.valid}
    if sample.sequence is not None:
        fields["sequence"] = sample.sequence
    value = sample.value
    if isinstance(value, str):
        fields["text"] = value
    elif value.dtype == np.float64 and value.size <= MOST_NUMBERS_LISTED:
        fields["value"] = value.ravel().tolist()
        if value.ndim != 1:
            fields["shape"] = value.shape
    else:
        fields |= _packed(value, whole=True)
        if value.ndim in (2, 3) and value.size:
            fields |= _as_foxglove_image(sample.stream, value)
    return _dump(fields)


def decode_sample(stream: str, data: bytes) -> Sample:
    fields = from_json(data)
    if "value" in fields:
        value = np.array(fields["value"], dtype=np.float64).reshape(fields.get("shape", -1))
    else:
        value = fields["text"] if "text" in fields else _unpacked(fields)
    return Sample(stream, float(fields["time_s"]), value, fields["valid"], fields.get("sequence"))


def encode_actions(actions: Sequence[Action]) -> bytes:
    return _dump({"actions": [action._asdict() for action in actions]})


def decode_actions(data: bytes) -> list[Action]:
    return [Action(found["name"], found["value"], found["operator"]) for found in from_json(data)["actions"]]


def encode_alarms(alarms: Sequence[Alarm]) -> bytes:
    return _dump({"alarms": [alarm._asdict() for alarm in alarms]})


def decode_alarms(data: bytes) -> list[Alarm]:
    return alarms_in(from_json(data))


def encode_outcome(outcome: Outcome, *, whole: bool) -> bytes:
    """Unless `whole`, a large reading leaves only its checksum, which is all that a replay's check needs."""
    return _dump(
        {
            "time_s": outcome.time_s,
            "state": outcome.state,
            "readings": _plain_values(outcome.readings, whole),
            "commands": _plain_values(outcome.commands, whole),
            "alarms": [alarm._asdict() for alarm in outcome.alarms],
            "health": outcome.health,
            "operator": outcome.operator or "",
            "silenced": outcome.silenced,
            "ended": sorted(outcome.ended),
        }
    )


def encode_status(status: Status, *, whole: bool) -> bytes:
    return _dump(
        {
            "streams": {name: stream._asdict() for name, stream in status.streams.items()},
            "devices": {name: device._asdict() for name, device in status.devices.items()},
            "truth": _plain_values(status.truth, whole),
            "missed_ticks": status.missed_ticks,
        }
    )


def is_text(plain: Any) -> bool:
    return isinstance(plain, str) and plain not in _NOT_FINITE


class Decoder:
    """Reads decisions and statuses in order. A large array that left only a checksum keeps its last value."""

    def __init__(self) -> None:
        self._last_whole: dict[tuple[str, str], NDArray[Any]] = {}

    def outcome(self, data: bytes) -> Outcome:
        fields = from_json(data)
        return Outcome(
            fields["time_s"],
            State(fields["state"]),
            self._values(fields, "readings"),
            self._values(fields, "commands"),
            alarms_in(fields),
            {name: Health(health) for name, health in fields["health"].items()},
            fields["operator"] or None,
            fields["silenced"],
            frozenset(fields.get("ended", ())),
        )

    def status(self, data: bytes) -> Status:
        fields = from_json(data)
        return Status(
            {
                name: StreamStatus(found["rate_hz"], found["accepted"], found["dropped"], found["source"])
                for name, found in fields["streams"].items()
            },
            {
                name: DeviceStatus(
                    found["summary"], tuple(found["heard"]), found["dropped"], found["connected"]
                )
                for name, found in fields["devices"].items()
            },
            self._values(fields, "truth"),
            fields["missed_ticks"],
        )

    def _values(self, fields: dict[str, Any], group: str) -> dict[str, Any]:
        return {name: self._value(plain, (group, name)) for name, plain in fields[group].items()}

    def _value(self, plain: Any, key: tuple[str, str]) -> Any:
        if isinstance(plain, list):
            array = np.array(plain)
            return array.astype(np.float64) if array.dtype.kind == "U" else array
        if not isinstance(plain, dict):
            return float(plain) if plain in _NOT_FINITE else plain
        if "reason" in plain:
            return Estimate(*(self._value(plain[field], key) for field in Estimate._fields))
        if "data" in plain:
            self._last_whole[key] = _unpacked(plain)
        return self._last_whole.get(key)


def _dump(fields: dict[str, Any]) -> bytes:
    # JSON has no NaN, and strict readers refuse the bare word. `tolist` also unwraps NumPy's scalars.
    return to_json(fields, inf_nan_mode="strings", fallback=lambda value: value.tolist())


def alarms_in(fields: dict[str, Any]) -> list[Alarm]:
    return [
        Alarm(Severity(found["severity"]), found["code"], found["cause"], found["remedy"])
        for found in fields["alarms"]
    ]


def _plain_values(values: Mapping[str, Any], whole: bool) -> dict[str, Any]:
    return {name: _plain(value, whole) for name, value in values.items()}


def _plain(value: Any, whole: bool) -> Any:
    if isinstance(value, Estimate):
        return value._asdict() | {"value": _plain(value.value, whole)}
    if isinstance(value, np.ndarray):
        return value.tolist() if value.size <= MOST_NUMBERS_LISTED else _packed(value, whole)
    return value


def _packed(array: NDArray[Any], whole: bool) -> dict[str, Any]:
    data = array.tobytes()
    fields = {"dtype": array.dtype.str, "shape": array.shape, "crc32": zlib.crc32(data)}
    return fields | {"data": base64.b64encode(data)} if whole else fields


def _unpacked(fields: dict[str, Any]) -> NDArray[Any]:
    data = bytearray(base64.b64decode(fields["data"]))
    return np.frombuffer(data, np.dtype(fields["dtype"])).reshape(fields["shape"])


def _as_foxglove_image(stream: str, image: NDArray[Any]) -> dict[str, Any]:
    height, width = image.shape[:2]
    return {
        "timestamp": {"sec": 0, "nsec": 0},
        "frame_id": stream,
        "width": width,
        "height": height,
        "encoding": _IMAGE_ENCODINGS.get((image.dtype.str, image.size // (height * width)), image.dtype.name),
        "step": image.nbytes // height,
    }
