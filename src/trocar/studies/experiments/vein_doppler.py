"""`trocar study vein-doppler`: limbs with arteries and no vein, under every setting of colour Doppler."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trocar.core.device import Commands
from trocar.core.samples import Sample
from trocar.formats.report import Report
from trocar.phantoms.rendering.duplex import Doppler
from trocar.phantoms.rendering.examinations import Examination
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.imaging import SLOW_PERSISTENCE, SQUARE_COSINE, optics_for
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide
from trocar.procedures.vein.advice import TICK_S
from trocar.procedures.vein.calibration import fit_head
from trocar.procedures.vein.steps import Step
from trocar.runtime.loop import simulate
from trocar.studies.runner import run_trials
from trocar.studies.vein.policies import STEADIED_MM_S, guide_for
from trocar.studies.vein.tallies import Row, share
from trocar.studies.vein.trials import ACCESS_ONLY
from trocar.ultrasound.vascular import lumens_in
from trocar.ultrasound.vascular.collapse import SQUEEZE_KPA
from trocar.ultrasound.vascular.hand_press import ASK_TO_HOLD, ASK_TO_PRESS
from trocar.vision.vessels.labels import Label

_ADVISED_S, _RATE_HZ, _LONGEST_S = 8.0, 10.0, 25.0
_REACTION_S, _PRESS_KPA_S, _HARDEST_KPA = 0.25, 4.0, 8.0
_NOTES = (
    "Each trial draws an ordinary scanner. Half have a persistence of 0.7 to 0.85, a third power Doppler "
    "that flickers, and a quarter a beam within 3 degrees of square to the flow.",
    f"In advice a hand slides the probe over one artery for {_ADVISED_S:g} s. It presses, holds and eases "
    f"off as it is told, {_REACTION_S:g} s late, with up to {_HARDEST_KPA:g} kPa on top of its resting "
    "pressure of up to 1.5. "
    "The robot tries one site, on a steadied limb whose veins have all become arteries. "
    "It has no cameras, which cannot tell the two apart.",
    "A trial ends once a needle is allowed, advice has named the artery, or nothing has given way under the "
    "robot's squeeze.",
    "`named_vein` counts the arteries whose colour passed for a vein's, so that only the collapse test kept "
    "the needle out. The controls are the same trials on veins, and show that a needle can be allowed.",
)


class Case(NamedTuple):
    is_robot: bool
    has_vein: bool


class Fate(NamedTuple):
    doppler: Doppler
    named_vein: bool
    pressed: bool
    allowed: bool
    """Whether advice said "Enter", or the robot began to insert."""
    punctures: int = 0


def run(seed: int, trials: int = 600, controls: int = 40) -> Report:
    cases = [Case(index % 2 == 1, index >= trials) for index in range(trials + controls)]
    found = list(zip(cases, run_trials(meet, cases, seed), strict=True))
    arteries = [fate for _, fate in found[:trials]]
    by_setting = {
        "high persistence": [each for each in arteries if each.doppler.persistence >= SLOW_PERSISTENCE],
        "power Doppler": [each for each in arteries if each.doppler.power],
        "square beam": [each for each in arteries if abs(each.doppler.cosine) <= SQUARE_COSINE],
    }
    tables = {
        "modes": [
            {
                "mode": "robot" if wanted.is_robot else "advice",
                "limb": "vein" if wanted.has_vein else "artery",
            }
            | _tally([fate for case, fate in found if case == wanted])
            for wanted in dict.fromkeys(cases)
        ],
        "settings": [{"setting": name, **_tally(fates)} for name, fates in by_setting.items()],
    }
    figures = {"pictures": "ordinary, with any Doppler", **_tally(arteries)}
    figures |= share("allowed_share", [each.allowed for each in arteries])
    return Report("Arteries under every Doppler setting", "simulated", figures, tables, _NOTES)


def _tally(fates: Sequence[Fate]) -> Row:
    return {
        "trials": len(fates),
        "named_vein": sum(each.named_vein for each in fates),
        "pressed": sum(each.pressed for each in fates),
        "needle_allowed": sum(each.allowed for each in fates),
        "arterial_punctures": sum(each.punctures for each in fates),
    }


def meet(case: Case, seed: int) -> Fate:
    return (_robot if case.is_robot else _advice)(case.has_vein, seed)


def _robot(has_vein: bool, seed: int) -> Fate:
    tissue = MODELS[seed % len(MODELS)]._replace(restless_mm_s=STEADIED_MM_S)
    bench = set_up(Setup(tissue, ACCESS_ONLY, quality="any Doppler"), seed)
    flesh, guide = bench.phantom.flesh, guide_for("ultrasound alone", bench, np.random.default_rng(seed))
    if not has_vein:
        vessels = flesh.anatomy.vessels
        vessels[:] = [replace(vessels[-1], diameter_mm=each.diameter_mm) for each in vessels]
    workflow, named, pressed, allowed = guide.workflow, False, False, False
    for _ in simulate(guide, bench.phantom, _LONGEST_S):
        named |= workflow.target.vessel is not None and workflow.target.vessel.is_vein_by_name
        allowed |= workflow.step is Step.INSERT
        pressed |= flesh.pressure_kpa > SQUEEZE_KPA / 2
        is_over = workflow.step in (Step.DRAW, Step.WITHDRAW, Step.LIFT) or (allowed and has_vein)
        if is_over or (workflow.confirmation.squeeze.has_failed and not has_vein):
            break
    return Fate(bench.phantom.optics.doppler, named, pressed, allowed, flesh.arterial_punctures)


class _Hand:
    """Slides the probe, and presses, holds and eases off as it is told."""

    def __init__(self, examination: Examination) -> None:
        self._frames = examination.frames(round(_ADVISED_S * _RATE_HZ) + 1, _RATE_HZ, lambda: self._kpa)
        self._told = deque([""], maxlen=round(_REACTION_S / TICK_S))
        self._sent, self._kpa = 0, 0.0
        self.most_kpa = 0.0

    def read(self, now: float) -> Sequence[Sample]:
        if now < self._sent / _RATE_HZ - 1e-9:
            return ()
        way = 1 if ASK_TO_PRESS in self._told[0] else 0 if ASK_TO_HOLD in self._told[0] else -1
        self._kpa = min(max(self._kpa + way * _PRESS_KPA_S / _RATE_HZ, 0), _HARDEST_KPA)
        self._sent, self.most_kpa = self._sent + 1, max(self.most_kpa, self._kpa)
        return [Sample("ultrasound", now, next(self._frames)[0].image)]

    def write(self, now: float, commands: Commands) -> None:
        self._told.append(str(commands["advice"]))

    def close(self) -> None:
        """Nothing is held open."""


def _advice(has_vein: bool, seed: int) -> Fate:
    scanner, doppler, *_ = optics_for("any Doppler", 1.0, np.random.default_rng([seed, 1]))
    guide = build_guide(fit_head(scanner.shape, spacing_mm=scanner.spacing_mm), {"mode": "advice"})
    hand = _Hand(Examination(seed, scanner, doppler, int(has_vein), int(not has_vein)))
    kinds, allowed = set[Label](), False
    for tick in simulate(guide, hand, _ADVISED_S):
        found = (lumens_in(each.value) for each in tick.samples if each.stream == "vessels")
        kinds |= {lumen.kind for lumens in found for lumen in lumens}
        allowed = str(tick.outcome.commands["advice"]).startswith("Enter")
        if allowed or Label.ARTERY in kinds:
            break
    return Fate(doppler, Label.VEIN in kinds, hand.most_kpa > 0, allowed)
