"""The needle's echo: in a real clip, in the robot's aim and in advice."""

import numpy as np
import pytest

from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.formats.images import read_image
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide, vein
from trocar.ultrasound.vascular.needle import find_needle
from trocar.vision.vessels.evidence import VERDICTS
from trocar.vision.vessels.labels import Label


def test_a_real_needles_tip_is_found_from_a_line_that_is_off_and_none_where_there_is_none(data):
    image, mask = (
        read_image(data / f"vessels/us-needle-xgts/phantom/12{end}") for end in (".jpg", "_mask.png")
    )
    columns = np.nonzero(mask)[1]
    line_px = np.array([[440.0, 178], [150, 234]])
    tip_px = find_needle(image, *line_px, 20, 10).tip_px
    assert mask[round(tip_px[1]), round(tip_px[0])].all()
    assert tip_px[0] - columns.min() < 0.1 * np.ptp(columns)
    assert find_needle(image, *(line_px + np.array([0, 55])), 20, 10) is None


def test_a_bent_needle_is_seen_and_still_meets_the_middle_of_the_vein_on_ordinary_pictures(session):
    run = session(MODELS[8], seed=1608, pictures="ordinary")
    run.inject("bent")
    run.until(lambda each: "echo_px" in each.readings or each.readings["step"] == "check", 9)
    seen_mm = (run.last.readings["echo_px"] + 0.5) * run.phantom.optics.scanner.spacing_mm
    seen_mm[0] -= run.phantom.optics.scanner.width_mm / 2
    assert np.linalg.norm(seen_mm - run.truths[-1]["tip_mm"][::2]) < 0.3
    tip_mm = run.reach("check").truths[-1]["tip_mm"]
    assert tip_mm[0] > 0.5
    assert min(abs(each.across_mm - tip_mm[0]) for each in run.phantom.flesh.sections(9)) < 0.3
    assert list(run.phantom.injected) == ["bent"]
    run.phantom.take_back(run.last.time_s, "bent")
    assert (list(run.phantom.injected), abs(run.phantom.truth()["tip_mm"][0]) < 0.3) == ([], True)


def test_advice_says_where_the_needle_shows_against_the_aim():
    guide = build_guide(vein.fit(np.zeros((160, 160)), spacing=0.1), {"mode": "advice"})
    named = next(index for index, each in enumerate(VERDICTS) if each.kind == Label.VEIN)
    for index, height_mm in enumerate([2] * 5 + [0.6] * 17 + [2] * 9):
        now = 0.1 * index
        new = {
            "ultrasound": Sample("ultrasound", now, np.full((160, 160), index)),
            "vessels": Sample("vessels", now, np.array([1, named, 0, 5, 2, height_mm, 2, 2, 1, 0])),
            "echo": Sample("echo", now, np.array([91.5, 29.5])),
        }
        shown = guide.step(
            now, Inputs(State.ENABLED, {name: [each] for name, each in new.items()}, new)
        ).readings
    assert shown["advice"].endswith("The needle shows 1.2 mm right of the aim, and 2.0 mm above it")
    assert shown["echo_px"] == pytest.approx([91.5, 29.5])
