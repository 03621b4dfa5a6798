"""The guide of a run, built in one way for the live loop and for a replay."""

from collections.abc import Mapping

import numpy as np

from trocar.core.calibration import Calibration
from trocar.core.composite import Composite
from trocar.core.errors import blamed_on
from trocar.core.files import PathLike
from trocar.core.guide import Decision, Guide, Inputs
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.formats.recording import Composition
from trocar.procedures import build_guide


class Listener:
    """Stands in for a guide where a rig only records. It commands nothing, and shows what comes in."""

    tick_s = 0.005
    outputs: tuple[Output, ...] = ()

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self.inputs = [Input(name=name, kind=kind, max_age_s=5.0) for name, kind in kinds.items()]
        self._shown = [name for name, kind in kinds.items() if kind is not Kind.IMAGE]

    def step(self, now: float, inputs: Inputs) -> Decision:
        return Decision({name: inputs.latest[name].value for name in self._shown if name in inputs.latest})


def guide_for(
    calibration: Calibration | None,
    settings: Mapping[str, object],
    kinds: Mapping[str, Kind],
    composition: Composition | None = None,
    file: PathLike | None = None,
) -> Guide:
    if composition is None:
        return Listener(kinds) if calibration is None else build_guide(calibration, settings, file=file)
    guides = {name: build_guide(*member, file=file) for name, member in composition.guides.items()}
    transforms = {name: np.array(matrix) for name, matrix in composition.transforms.items()}
    with blamed_on(file or ""):
        return Composite(guides, composition.wires, transforms)
