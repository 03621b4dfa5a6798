"""The streams of a tendon rig, which are the same while it is calibrated and while it is steered."""

from functools import partial

from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.models.tendon.motor_history import MAX_GAP_S
from trocar.procedures.tendon.settings import Settings

FROZEN_S = 0.3
_STEERING_MAX_AGE_S = 0.2


def ports(settings: Settings, motors: int, require_goal: bool) -> tuple[list[Input], list[Output]]:
    tip_age_s = settings.tracker_max_age_s
    point = partial(Input, kind=Kind.POINT, frame="Tracker", max_age_s=_STEERING_MAX_AGE_S)
    inputs = [
        Input(name="motors", label="motor readout", kind=Kind.JOINTS, size=motors, max_age_s=MAX_GAP_S),
        point(name="tip", label="tracker", max_age_s=tip_age_s, frozen_after_s=max(FROZEN_S, tip_age_s)),
        point(name="goal", label="source of the goal", required=require_goal),
        point(name="master", label="master", required=False),
        Input(name="clutch", label="clutch", kind=Kind.SWITCH, required=False, max_age_s=_STEERING_MAX_AGE_S),
    ]
    if settings.force:
        inputs.append(Input(name="force", kind=Kind.WRENCH, max_age_s=MAX_GAP_S, frozen_after_s=FROZEN_S))
    return inputs, [Output(name="servo", kind=Kind.JOINTS, size=motors)]
