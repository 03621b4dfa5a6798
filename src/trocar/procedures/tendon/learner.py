"""What the two ways of adapting a model have in common."""

from typing import NamedTuple, Protocol, Self

from trocar.core.arrays import Floats
from trocar.procedures.tendon.diagnosis import JointChange
from trocar.procedures.tendon.model import Model


class Step(NamedTuple):
    """The predictions were made before the measurement was learned."""

    calibrated_mm: list[float]
    adapted_mm: list[float]
    spread_mm: float
    """The size of error that the learner expected."""
    learned: bool


class Learner(Protocol):
    model: Model
    """As adapted so far."""
    converged: bool
    """False while a path should wait for more measurements."""

    def copy(self) -> Self: ...

    def expect_change(self) -> None:
        """The tool may have changed suddenly."""

    def explain(self, change: JointChange) -> None:
        """This one change accounts for the recent measurements."""

    def step(
        self, features: Floats, tip_mm: Floats, gate: float, max_change_mm: float, revisiting: bool = False
    ) -> Step:
        """Predict, and then learn from the measured tip, unless that is NaN.

        A tip is refused if it is `gate` spreads from the prediction, or `max_change_mm` from the calibration.
        `revisiting` says that the motors have passed these features already, so going back is no travel.
        """
