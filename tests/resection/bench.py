"""Ways to drive a resection in a test."""

import numpy as np

from trocar.core.samples import Sample
from trocar.phantoms.resection import imaging
from trocar.procedures.resection.stages import Stage


def sweep_by_hand(theatre, until_mm=13.0):
    """Through the guide's own perception, which gives what it finds to the workflow."""
    sight, organ, rng = theatre.guide.perception(), theatre.phantom.organ, np.random.default_rng(0)
    for time_s, x_mm in enumerate(np.arange(-13, until_mm, 0.4)):
        pose = np.array([[0, -1, 0, x_mm], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
        pose[2, 3] = organ.wide_mm[30, 30 + round(x_mm)] - 1.4
        frames = {"scan.image": Sample("scan.image", time_s, imaging.sonogram(organ, pose, rng))}
        sight.see(frames, {"frame_s": time_s, "image_to_tissue": pose @ imaging.image_to_probe()})
    volume, findings = sight.see(frames, {"stage": "outline"})
    theatre.guide.workflow.stage = Stage.OUTLINE
    theatre.guide.workflow.take_findings(findings, volume)


def run(theatre, seconds, until=lambda outcome: False):
    """The outcomes of so long, or up to the first for which `until` holds."""
    end_s, outcomes = theatre.now + seconds, []
    for tick in theatre.ticks():
        outcomes.append(tick.outcome)
        if until(tick.outcome) or theatre.now >= end_s:
            break
    return outcomes


def codes(outcome):
    return [alarm.code for alarm in outcome.alarms]
