"""The names and JSON schemas in a recording. docs/reference/formats.md describes the format."""

from typing import Any

from trocar.core.interface import Form
from trocar.core.samples import Kind
from trocar.formats.recording.run import Run

FORMAT_VERSION = 2
METADATA = "trocar"
RUN_ATTACHMENT = "run.json"

INPUTS = "/inputs/"
ACTIONS = "/actions"
RUNTIME_ALARMS = "/runtime_alarms"
STATUS = "/status"
DECISIONS = "/decisions"
"""A tick's last message."""

_Json = dict[str, Any]


def _object(**properties: _Json) -> _Json:
    return {"type": "object", "properties": properties}


def _array(items: _Json) -> _Json:
    return {"type": "array", "items": items}


# Foxglove takes one type for each field, and no array of arrays.
_NUMBER, _INTEGER, _TEXT, _FLAG = ({"type": name} for name in ("number", "integer", "string", "boolean"))
_ALARMS = _array(_object(severity=_INTEGER, code=_TEXT, cause=_TEXT, remedy=_TEXT))
_STAMP = {"time_s": _NUMBER, "valid": _FLAG, "sequence": _INTEGER}
_SAMPLE = "trocar.Sample", _object(**_STAMP, value=_array(_NUMBER), shape=_array(_INTEGER), text=_TEXT)
_IMAGE = (
    "foxglove.RawImage",
    _object(
        **_STAMP,
        timestamp=_object(sec=_INTEGER, nsec=_INTEGER),
        frame_id=_TEXT,
        width=_INTEGER,
        height=_INTEGER,
        encoding=_TEXT,
        step=_INTEGER,
        data={"type": "string", "contentEncoding": "base64"},
    ),
)


_JSON_TYPES = {
    Form.ESTIMATE: ["object"],
    Form.NUMBER: ["number", "string"],  # JSON has no NaN.
    Form.FLAG: ["boolean"],
    Form.TEXT: ["string"],
    Form.ARRAY: ["array", "object"],
}


def schemas(run: Run) -> dict[str, tuple[str, _Json]]:
    """Each topic's schema, with the schema's name."""
    readings = {
        name: {"type": [*_JSON_TYPES[spec.form], "null"], "description": spec.meaning, "unit": spec.unit}
        for name, spec in run.readings.items()
    }
    # A reading may be null and an action wrong, so these stand where Foxglove does not look.
    actions = _object(actions=_array(_object(name=_TEXT, operator=_TEXT))) | {"$defs": run.actions}
    decision = _object(
        time_s=_NUMBER,
        state=_TEXT,
        readings=_object() | {"allOf": [{"properties": readings}]},
        commands=_object(),
        alarms=_ALARMS,
        health=_object(**dict.fromkeys(run.inputs, _TEXT)),
        operator=_TEXT,
        silenced=_FLAG,
        ended=_array(_TEXT),
    )
    status = _object(streams=_object(), devices=_object(), truth=_object(), missed_ticks=_INTEGER)
    return {
        **{INPUTS + name: _IMAGE if kind is Kind.IMAGE else _SAMPLE for name, kind in run.inputs.items()},
        ACTIONS: ("trocar.Actions", actions),
        RUNTIME_ALARMS: ("trocar.Alarms", _object(alarms=_ALARMS)),
        STATUS: ("trocar.Status", status),
        DECISIONS: ("trocar.Decision", decision),
    }
