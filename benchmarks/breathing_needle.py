"""From pictures to a needle, on real livers: their traces and belts drive simulated pictures and tools.

    python benchmarks/breathing_needle.py [--with-fixes] [RECORD ...]

The first minute calibrates. Settings were chosen on TUNED_LIVERS, and the other three are held out.
The tracker leaves the target after 2 s of guidance, or with --with-fixes gives a fix every 10 s as well.
"""

import math
import sys
from collections import deque

import numpy as np
from left_out_breathing import livers

from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.estimation.scores import rms
from trocar.phantoms.breathing.tools import Tools
from trocar.procedures import build_guide
from trocar.procedures.breathing import Signal, fit
from trocar.runtime.loop import simulate

TUNED_LIVERS = ("091", "093", "112")
TICK_S, CALIBRATION_S, TRACKED_S = 0.02, 60.0, 2.0
HIDDEN_SHARE, GAPS_S = 0.3, (1.0, 3.0)
ASKEW_RAD = math.radians(5)
"""Of the picture's plane from the direction of breathing."""
ENTRY_MM = np.array([-35.0, 30.0, 80.0])
REACTION_S, THROW_S, PARKED_MM = 0.25, 0.2, 12.0


class Patient:
    """The belt and the liver move in straight lines between their real samples, which are at 5 Hz."""

    def __init__(self, record, seed, fix_interval_s=math.inf, tracked_s=TRACKED_S, with_tools=True):
        time_s, belt, target_mm = record
        rng, ticks_s = np.random.default_rng(seed), np.arange(0, time_s[-1], TICK_S)
        # The phantom's x runs towards the feet.
        true_mm = Signal(time_s, target_mm[:, [1, 0, 2]]).at(ticks_s, np.inf)
        belt = np.interp(ticks_s, time_s, belt)[:, None] + rng.normal(0, 1e-4, (len(ticks_s), 1))
        tracker_mm, first = rng.normal(true_mm, 0.08), round(CALIBRATION_S / TICK_S)
        self.calibration = fit(*(Signal(ticks_s[:first], each[:first]) for each in (belt, tracker_mm)))
        self.mean_mm = true_mm[:first].mean(axis=0)
        self.true_mm, self._belt, self._tracker_mm = true_mm[first:], belt[first:], tracker_mm[first:]
        self.seconds = (len(self.true_mm) - 1) * TICK_S
        self._tracked_s, self._fix_rows = tracked_s, fix_interval_s / TICK_S
        across = np.linalg.svd(true_mm[:first] - self.mean_mm, full_matrices=False)[2][0]
        heading_rad = math.atan(across[1] / across[0]) + ASKEW_RAD
        self.normal = np.array([-math.sin(heading_rad), math.cos(heading_rad), 0])
        self.tools = Tools(self.mean_mm, heading_rad, self.mean_mm + ENTRY_MM, seed) if with_tools else None
        self.is_hidden, start_s = np.zeros(len(self.true_mm), bool), 4.0
        while start_s < self.seconds:
            gap_s = rng.uniform(*GAPS_S)
            self.is_hidden[round(start_s / TICK_S) : round((start_s + gap_s) / TICK_S)] = True
            start_s += gap_s / HIDDEN_SHARE

    def read(self, now):
        self.row = row = round(now / TICK_S)
        samples = [Sample("surrogate", now, self._belt[row])]
        if now < self._tracked_s or (row and row % self._fix_rows == 0):
            samples.append(Sample("fix", now, self._tracker_mm[row]))
        if self.tools:
            self.tools.hidden = {"target"} if self.is_hidden[row] else set()
            samples += self.tools.read(now, self.true_mm[row])
        return samples

    def write(self, now, commands):
        """The guide only advises."""


class Operator:
    """Clicks on the lesion, and otherwise goes by the readings, a quarter of a second late.

    Steers to the ring. When the gate is open and the miss is under a millimetre, throws the needle by the
    advance that was shown. Then draws back, and tries again.
    """

    def __init__(self, patient):
        self._patient, self._seen = patient, deque(maxlen=round(REACTION_S / TICK_S) + 1)
        self._clicked_s = self._thrown_s = -math.inf
        self.clicks, self.misses_mm = 0, []

    def watch(self, outcome):
        self._seen.append(outcome)

    def __call__(self, now):
        if now < 1:
            return []
        seen, patient = self._seen[0], self._patient
        actions = [Action("enable")] if seen.state is State.PAUSED else []
        if not patient.tools:
            return actions
        is_asked = not self.clicks or any(alarm.code == "elsewhere" for alarm in seen.alarms)
        is_clear = not patient.is_hidden[patient.row - 10 : patient.row + 1].any()
        if is_asked and is_clear and now > self._clicked_s + 6:
            self._clicked_s, self.clicks = now, self.clicks + 1
            actions.append(Action("follow", patient.tools.target_px.round().tolist()))
        self._work_the_needle(now, seen.readings, patient.tools.needle)
        return actions

    def _work_the_needle(self, now, shown, needle):
        ticks = round((now - self._thrown_s) / TICK_S) if self._thrown_s > 0 else math.inf
        needle.steering_mm_s, needle.advancing_mm_s = np.zeros(2), 0.0
        if ticks <= THROW_S / TICK_S:
            needle.depth_mm += self._throw_mm * TICK_S / THROW_S
            if ticks == round(THROW_S / TICK_S):
                self.misses_mm.append(math.dist(needle.tip_mm, self._patient.true_mm[self._patient.row]))
                needle.depth_mm -= self._throw_mm
        elif ticks * TICK_S > 2 and shown["aim_across_mm"] is not None:
            if shown["gate"] and shown["miss_mm"].value < 1:
                self._thrown_s, self._throw_mm = now, shown["advance_mm"].value
            else:
                needle.steering_mm_s = 1.5 * shown["aim_across_mm"]
                if not shown["gate"]:
                    needle.advancing_mm_s = 0.3 * (shown["advance_mm"].value - PARKED_MM)


def run(patient, seconds=math.inf):
    """Each tick's error and radius, NaN where the target is withheld, and the operator."""
    settings = {"tick_s": TICK_S, **(patient.tools.settings if patient.tools else {})}
    guide, operator, scores = build_guide(patient.calibration, settings), Operator(patient), []
    for tick in simulate(guide, patient, min(seconds, patient.seconds), operator):
        operator.watch(tick.outcome)
        target = tick.outcome.readings["target_mm"]
        scores.append([*target.value, target.radius95] if target.radius95 else [math.nan] * 4)
    found = np.array(scores)
    return found[:, :3] - patient.true_mm[: len(found)], found[:, 3], operator


def figures(record, seed, seconds=math.inf, **options):
    patient = Patient(record, seed, **options)
    offsets_mm, radii_mm, operator = run(patient, seconds)
    errors_mm, across_mm = np.linalg.norm(offsets_mm, axis=1), offsets_mm @ patient.normal
    given, hidden = np.isfinite(errors_mm), patient.is_hidden[: len(errors_mm)]
    plain_mm = np.linalg.norm(
        run(Patient(record, seed, fix_interval_s=10, with_tools=False), seconds)[0], axis=1
    )
    true_mm = patient.true_mm[: len(errors_mm)]
    return {
        "hidden": hidden.mean(),
        "given": given.mean(),
        "RMSE": rms(errors_mm[given]),
        "in plane": np.sqrt(np.nanmean(errors_mm**2 - across_mm**2)),
        "in gaps": rms(errors_mm[given & hidden]),
        "inside": np.mean(errors_mm[given] <= radii_mm[given]),
        "radius": radii_mm[given].mean(),
        "fix/10 s": rms(plain_mm[np.isfinite(plain_mm)]),
        "its given": np.isfinite(plain_mm).mean(),
        "clicks": operator.clicks,
        "throws": len(operator.misses_mm),
        "miss": np.mean(operator.misses_mm or np.nan),
        "worst": np.max(operator.misses_mm or np.nan),
        "at mean": np.linalg.norm(true_mm - patient.mean_mm, axis=1).mean(),
        "hindsight": np.linalg.norm(true_mm - true_mm.mean(axis=0), axis=1).mean(),
    }


def main(data, arguments=()):
    """`at mean` is the miss of a perfect aim at the first minute's mean, and `hindsight` at the run's."""
    rows, names = {}, [each for each in arguments if each != "--with-fixes"]
    fix_interval_s = 10 if "--with-fixes" in arguments else math.inf
    for name, record in livers(data):
        if not names or name in names:
            rows[name] = figures(record, int(name), fix_interval_s=fix_interval_s)
            print(name, *(f"{key} {value:.3g}" for key, value in rows[name].items()), sep=", ", flush=True)
    for label, is_tuned in (("chosen on", True), ("held out", False)):
        if part := [row for name, row in rows.items() if (name in TUNED_LIVERS) == is_tuned]:
            print(label, *(f"{key} {np.mean([row[key] for row in part]):.3g}" for key in part[0]), sep=", ")


if __name__ == "__main__":
    from timing import DATA

    main(DATA, sys.argv[1:])
