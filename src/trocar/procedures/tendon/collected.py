"""The log that `fit` reads, from the ticks of a collection."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.core.streams import StreamMonitor
from trocar.core.supervisor import Tick
from trocar.formats.recording import Run
from trocar.formats.recording.table import spread
from trocar.models.tendon.excitation import Plan
from trocar.models.tendon.motor_history import MAX_GAP_S

_FINEST_S = 0.025
"""Where tips come this often, their rows follow the backlash well enough."""


class Collected(NamedTuple):
    columns: dict[str, Floats]
    tips: int
    progress: float
    cut_short: int


def collected(ticks: Iterable[Tick], run: Run, plan: Plan) -> Collected:
    """A row for each tip, with the motors of its own moment. Between tips, rows have the motors alone.

    An input named `pose` takes the place of `tip`, and adds the orientation, if it has sent any.
    """
    wanted = [
        Input(name="motors", kind=Kind.JOINTS, size=len(plan.names)),
        Input(name="tip", kind=Kind.POINT),
    ]
    wanted += [Input(name="pose", kind=Kind.POSE)] * (run.inputs.get("pose") is Kind.POSE)
    monitors = {port.name: StreamMonitor(port) for port in wanted}
    samples: dict[str, list[Sample]] = defaultdict(list)
    progress, cut_short = 0.0, 0.0
    for tick in ticks:
        for sample in tick.samples:
            if sample.stream in monitors and monitors[sample.stream].accept(tick.outcome.time_s, sample):
                samples[sample.stream].append(sample)
        numbers = {name: each for name, each in tick.outcome.readings.items() if isinstance(each, float)}
        progress, cut_short = numbers.get("progress", progress), numbers.get("cut_short", cut_short)
        for tips in (samples["tip"], samples["pose"]):
            while tips and tips[-1].time_s >= numbers.get("left_out_since_s", np.inf):
                tips.pop()
    kind, tips = (Kind.POSE, samples["pose"]) if samples["pose"] else (Kind.POINT, samples["tip"])
    if not tips:
        return Collected({}, 0, progress, round(cut_short))

    motors_s, motors = _stacked(samples["motors"])
    tips_s, values = _stacked(tips)
    known = _is_near(tips_s, motors_s, MAX_GAP_S / 2) & (motors_s[0] <= tips_s) & (tips_s <= motors_s[-1])
    time_s = np.union1d(tips_s[known], motors_s[~_is_near(motors_s, tips_s, _FINEST_S)])
    columns = {"time_s": time_s}
    for name, positions in zip(plan.names, motors.T, strict=True):
        columns[f"cmd_{name}"] = np.interp(time_s, motors_s, positions)
    columns |= spread("tip", kind, values[known], np.searchsorted(time_s, tips_s[known]), len(time_s))
    return Collected(columns, int(known.sum()), progress, round(cut_short))


def _stacked(samples: list[Sample]) -> tuple[Floats, Floats]:
    return np.array([each.time_s for each in samples]), np.array([np.ravel(each.value) for each in samples])


def _is_near(times_s: Floats, others_s: Floats, reach_s: float) -> Bools:
    return np.searchsorted(others_s, times_s - reach_s) < np.searchsorted(others_s, times_s + reach_s)
