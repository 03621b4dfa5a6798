"""What may pass for a vein under a squeeze or a hand's press, on outlines and pictures that are made up."""

import itertools

import cv2
import numpy as np
import pytest

from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Contact, Doppler, render_duplex
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Section
from trocar.procedures.vein import fit_head
from trocar.procedures.vein.perception import VeinPerception
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.target import Target
from trocar.ultrasound.vascular import HandPress, Head, Lumen, Squeeze
from trocar.ultrasound.vascular.blood import Picture
from trocar.vision.forearm import Cameras
from trocar.vision.vessels.labels import Label

HEAD = fit_head((160, 160), spacing_mm=(0.1, 0.1)).parameters_as(Head)
RED, DARK, TISSUE = (200, 0, 0), (30, 30, 30), (110, 110, 110)
SPECKLE = np.random.default_rng(0).integers(90, 130, (160, 160, 1), np.uint8).repeat(3, axis=2)


def lumen(share=1.0, kind=Label.VEIN, across_mm=0.0, track=1):
    return Lumen(track, kind, "", across_mm, 5.0, 2.0, 2 * share, (1.8, 2.2, 0.6), False)


def picture(colour, row=50):
    return Picture(cv2.circle(SPECKLE.copy(), (80, row), 9, colour, -1), HEAD)


def in_systole(now):
    """At 45 beats a minute."""
    return now % 1.33 < 0.25


def squeezed(*presses, kind=Label.VEIN, at_rest=RED, probe_mm=0.0, reopens_to=1.0):
    """Whether it may be entered. Each press gives the outlines and the lumen's colour at a time, at 8 kPa."""
    squeeze, times_s = Squeeze(), itertools.count(0, 0.06)
    target = Target(HEAD, Settings(), ring_mm=3.0, proof=squeeze)
    for press in (*presses, None):
        for now in itertools.islice(times_s, 10):
            target.see([lumen(1.0 if press else reopens_to, kind)], now, picture=picture(at_rest))
        if press:
            squeeze.begin(now)
        while squeeze.press(now := next(times_s), 8.0):
            lumens, colour = press(now)
            shown = [each._replace(kind=kind) for each in lumens]
            target.see(shown, now, probe_mm, picture=picture(colour, row=42))
    return target.doubt(now) == ""


def flat(share):
    return lambda now: ([lumen(share)], RED)


def vanished(colour):
    return lambda now: ([], colour)


def test_a_vein_must_collapse_and_without_colour_it_collapses_twice():
    assert [squeezed(flat(share)) for share in (0.4, 0.66, 0.8)] == [True, False, False]
    presses = [flat(0.4)], [flat(0.4), flat(0.4)], [flat(0.4), flat(0.8)], [flat(0.8), flat(0.4), flat(0.4)]
    assert [squeezed(*each, kind=Label.UNKNOWN) for each in presses] == [False, True, False, False]


def test_a_vein_that_does_not_reopen_is_not_entered():
    assert not squeezed(flat(0.4), reopens_to=0.5)


def test_an_artery_of_low_pressure_that_opens_only_at_each_beat_does_not_pass():
    assert not squeezed(lambda now: ([lumen(0.9 if in_systole(now) else 0.2)], RED))
    assert not squeezed(lambda now: ([], RED if in_systole(now) else TISSUE))


@pytest.mark.parametrize("blood", [RED, DARK])
def test_an_outline_that_is_lost_counts_only_if_the_blood_has_gone_too(blood):
    assert squeezed(vanished(TISSUE), at_rest=blood)
    assert not squeezed(vanished(blood), at_rest=blood)
    assert not squeezed(vanished(TISSUE), at_rest=TISSUE)


def test_a_vessel_that_slips_aside_or_out_of_the_picture_has_not_collapsed():
    assert not squeezed(lambda now: ([lumen(across_mm=2.5, track=2)], TISSUE))
    assert not squeezed(vanished(TISSUE), probe_mm=7.5)


def test_under_a_hand_a_vessel_must_stay_flat_through_a_heartbeat():
    def doubt(share_at):
        target = Target(HEAD, Settings(), proof=HandPress())
        for now in np.arange(0, 7, 0.1).tolist():
            target.see([lumen(share_at(now) if 2 < now < 6 else 1.0)], now)
        return target.doubt(now)

    assert doubt(lambda now: 0.3) == ""
    assert doubt(lambda now: 0.9 if in_systole(now) else 0.3).startswith("press gently")


def test_the_robots_closer_look_finds_a_small_vein_in_a_wide_picture_where_it_is():
    scanner, vein = Scanner(34, 34, beam_mm=0.45), Section(Label.VEIN, 2.0, 4.0, 1.0, 1.0, 0.0, 0.12, 1.5)
    head = fit_head(scanner.shape, spacing_mm=scanner.spacing_mm).parameters_as(Head)
    to_probe = np.eye(4)
    to_probe[2, 3] = -140
    cameras = Cameras(shape=(256, 256), focal_px=360, baseline_mm=24, far_mm=200, to_probe=to_probe.tolist())
    perceptions, rng, limb = (
        [VeinPerception(head, each) for each in (cameras, None)],
        np.random.default_rng(0),
        Limb(2, 28),
    )
    for index in range(8):
        image = render_duplex(limb, [vein], scanner, rng, Doppler(), Contact(along_mm=0.2 * index)).image
        close, wide = (each._vessels(image, 0.06 * index, True)[0].reshape(-1, 10) for each in perceptions)
    assert (len(wide), close[:, 2:4].tolist()) == (0, [pytest.approx([2, 4], abs=0.15)])
