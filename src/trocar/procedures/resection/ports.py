"""A resection's streams: those of its parts that devices serve, and its own."""

from dataclasses import replace
from functools import partial
from typing import Any

from trocar.core.composite import Composite
from trocar.core.ports import OFF, Input, Output
from trocar.core.samples import Kind
from trocar.procedures.resection.cutter import PEDAL_SILENCE_S
from trocar.procedures.resection.settings import Settings

_UNUSED = ("scan.points", "tool.tip", "tool.goal", "tool.master", "tool.clutch", "organ.target", "organ.gate")
_STRICTER: dict[str, dict[str, Any]] = {
    "scan.image": {"required": True, "max_age_s": float("inf"), "label": "ultrasound scanner"},
    "organ.fix": {"required": True, "max_age_s": 0.2, "frozen_after_s": 0.2, "label": "organ's marker"},
}


def ports(guides: Composite, settings: Settings) -> tuple[list[Input], list[Output]]:
    # A camera that repeats a frame would show a crater that gets no deeper.
    camera = partial(Input, kind=Kind.IMAGE, frozen_after_s=0.0)
    found = partial(Input, kind=Kind.IMAGE, required=False, perceived=True)
    measuring = {
        "stereo": [camera(name=eye, label=f"{eye} camera") for eye in ("left", "right")],
        "oct": [Input(name="oct", label="OCT scanner", kind=Kind.SIGNAL, frozen_after_s=0.0)],
    }
    inputs = [
        *(
            replace(port, **_STRICTER.get(port.name, {}))
            for port in guides.inputs
            if port.name not in _UNUSED
        ),
        Input(
            name="fibre",
            label="fibre's tracker",
            kind=Kind.POSE,
            frame="ToolTracker",
            max_age_s=0.2,
            frozen_after_s=0.2,
        ),
        Input(name="footswitch", label="footswitch", kind=Kind.SWITCH, max_age_s=PEDAL_SILENCE_S),
        *measuring[settings.measure],
        *(found(name=name) for name in ("volume", "findings", "surface")),
    ]
    outputs = [
        *(port for port in guides.outputs if port.name not in _UNUSED),
        Output(name="permit", kind=Kind.SWITCH, safe=OFF),
        Output(name="power", kind=Kind.SIGNAL, size=1, required=len(settings.powers_w) > 1),
        Output(name="stage", kind=Kind.SIGNAL, size=1, required=False),
    ]
    return inputs, outputs
