"""The gauge's streams."""

from trocar.core.ports import OFF, Input, Output
from trocar.core.samples import Kind
from trocar.procedures.laser.settings import Settings


def inputs(settings: Settings) -> tuple[Input, ...]:
    return (
        Input(
            name="footswitch", kind=Kind.SWITCH, max_age_s=settings.footswitch_silence_s, label="footswitch"
        ),
        Input(name="power", kind=Kind.SIGNAL, size=1, required=False, max_age_s=1.0, label="power readout"),
        Input(name="depth", kind=Kind.SIGNAL, size=1, required=False, label="depth probe"),
        Input(name="video", kind=Kind.IMAGE, required=False, max_age_s=1.0, label="video"),
        Input(name="surface", kind=Kind.IMAGE, required=False, label="depth camera"),
        Input(
            name="tissue",
            kind=Kind.POINT,
            frame="Scanner",
            required=False,
            max_age_s=0.15,
            frozen_after_s=0.3,
            label="tissue tracker",
        ),
    )


def outputs(settings: Settings) -> tuple[Output, ...]:
    return (
        Output(name="permit", kind=Kind.SWITCH, safe=OFF, required=settings.interlocked),
        Output(name="path", kind=Kind.SIGNAL, required=settings.steered),
        Output(name="setting", kind=Kind.SIGNAL, size=4, required=False),
        Output(name="site", kind=Kind.SIGNAL, size=1, required=False),
        Output(name="specimen", kind=Kind.SIGNAL, size=1, required=False),
    )
