"""How often the shipped networks name a vein, and call an artery one."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from trocar.core.arrays import Bools
from trocar.formats.report import Report
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.examinations import UNSEEN_SCANNERS, Examination
from trocar.phantoms.rendering.vessels import Section
from trocar.phantoms.vein.imaging import Pictures, optics_for
from trocar.studies.runner import run_trials
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.segmenter import Segmenter

EXAMINATIONS = 1000
_ARTERIES, _VEINS = 3, 2
_FRAMES, _RATE_HZ = 30, 10.0
_CALLED_SHARE = 0.25
_PICTURES: tuple[Pictures, ...] = ("ordinary", "good", "ordinary", "poor")


class Fate(NamedTuple):
    kind: Label
    diameter_mm: float
    called: set[Label]
    """Every label that covered a quarter of its lumen in any frame."""


def run(seed: int, examinations: int = EXAMINATIONS) -> Report:
    qualities = [_PICTURES[index % len(_PICTURES)] for index in range(examinations)]
    trials = run_trials(examine, qualities, seed)
    fates = [(quality, fate) for quality, found in zip(qualities, trials, strict=True) for fate in found]
    groups = {
        "all": [fate for _, fate in fates],
        **{
            f"{wanted} images": [fate for quality, fate in fates if quality == wanted]
            for wanted in dict.fromkeys(qualities)
        },
        "under 2 mm": [fate for _, fate in fates if fate.diameter_mm < 2],
        "2 mm and over": [fate for _, fate in fates if fate.diameter_mm >= 2],
    }
    rows = [{"vessels": name, **_tally(group)} for name, group in groups.items()]
    figures = _tally(groups["all"])
    mistakes = binomtest(int(figures["arteries_called_vein"]), int(figures["arteries"]))
    figures["arteries_called_vein_share_high95"] = mistakes.proportion_ci().high
    notes = [
        f"Each examination is {_FRAMES / _RATE_HZ:g} s of duplex at {_RATE_HZ:g} Hz, with {_ARTERIES} "
        f"arteries and {_VEINS} veins of 0.9 to 6.3 mm. Half are on ordinary scanners, with persistence. "
        "Good and poor ones lie outside the vessel network's ranges. A vessel is called "
        "by a name if that label covers a quarter of its lumen in any frame. Vessels never found count too.",
        "None of our real data tells veins from arteries, so this has not been measured on people.",
    ]
    return Report("Vein against artery", "simulated", figures, {"groups": rows}, notes)


def examine(quality: Pictures, seed: int) -> list[Fate]:
    scanner, doppler, *_ = optics_for(quality, 1.0, np.random.default_rng([seed, 1]))
    settings = UNSEEN_SCANNERS[quality] if quality in ("good", "poor") else (scanner, doppler)
    return follow(Examination(seed, *settings, _VEINS, _ARTERIES))


def follow(examination: Examination) -> list[Fate]:
    segmenter, fates = Segmenter("us", by_flow=True), list[Fate]()
    for index, (frame, sections) in enumerate(examination.frames(_FRAMES, _RATE_HZ)):
        mask = segmenter.step(frame.image, index / _RATE_HZ).mask
        fates = fates or [Fate(one.kind, (one.width_mm + one.height_mm) / 2, set()) for one in sections]
        for fate, section in zip(fates, sections, strict=True):
            counts = np.bincount(mask[_lumen(section, examination.scanner)], minlength=1)
            fate.called.update(map(Label, np.flatnonzero(counts > _CALLED_SHARE * counts.sum()).tolist()))
    return fates


def _lumen(section: Section, scanner: Scanner) -> Bools:
    across, down = scanner.grid_mm
    x = (across[:1] - section.across_mm) / section.width_mm
    z = (down[:, :1] - section.down_mm) / section.height_mm
    return np.asarray(x**2 + z**2 < 0.25)


def _tally(fates: list[Fate]) -> dict[str, float]:
    arteries, veins = (
        [fate.called for fate in fates if fate.kind == kind] for kind in (Label.ARTERY, Label.VEIN)
    )
    return {
        "arteries": len(arteries),
        "arteries_called_vein": sum(Label.VEIN in called for called in arteries),
        "arteries_named_share": sum(Label.ARTERY in called for called in arteries) / max(len(arteries), 1),
        "veins": len(veins),
        "veins_found_share": sum(bool(called - {Label.BACKGROUND}) for called in veins) / max(len(veins), 1),
        "veins_named_share": sum(Label.VEIN in called for called in veins) / max(len(veins), 1),
        "veins_called_artery": sum(Label.ARTERY in called for called in veins),
    }
