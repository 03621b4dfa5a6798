from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import pytest

from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import ColourMap, Contact, Doppler, render_duplex
from trocar.phantoms.rendering.limb import Limb
from trocar.phantoms.rendering.vessels import Vessel
from trocar.procedures.vein import Label, Segmenter
from trocar.vision.vessels.evidence import Sign, has_collapsed, verdict_on

VEIN, ARTERY = Vessel(Label.VEIN, 4, -110, 4), Vessel(Label.ARTERY, 4, 350, 25, pulse=0.06)
SCANNER, LIMB = Scanner(22, 22), Limb(5_000_000)
TIMES = np.arange(31) / 10
BRIEF = TIMES[:20]
"""Just over the time that a name needs."""


def film(vessel, doppler, times=TIMES, pressing_kpa=0, speed_mm_s=0):
    return rendered(vessel, doppler, tuple(times), pressing_kpa, Contact(speed_mm_s=speed_mm_s))


@lru_cache(2)
def rendered(vessel, doppler, times, pressing_kpa, contact):
    rng = np.random.default_rng(0)
    sections = (vessel.section(0, 8, 1.2 * time_s, pressing_kpa * np.sin(time_s) ** 2) for time_s in times)
    return [render_duplex(LIMB, [section], SCANNER, rng, doppler, contact) for section in sections]


def watch(images, times=TIMES, by_flow=True):
    """What was said in each frame of the vessel in the middle."""
    segmenter, said = Segmenter("us", by_flow=by_flow), []
    for image, time_s in zip(images, times, strict=True):
        vessels = segmenter.step(getattr(image, "image", image), time_s).vessels
        said += [one for one in vessels if np.hypot(one.column_px - 96, one.row_px - 70) < 12]
    return said


def kinds(images, times=TIMES):
    return [vessel.kind for vessel in watch(images, times)]


@pytest.mark.parametrize("rate_hz", [8, 10, 16, 30, 60])
def test_hazard_13_steady_flow_names_a_vein_only_after_a_whole_heartbeat(rate_hz):
    times = np.arange(1.8 * rate_hz) / rate_hz
    named = np.array(kinds(film(VEIN, Doppler(), times), times)) == Label.VEIN
    assert not named[times < 1.5].any()
    assert named[times > 1.65].all()


def test_a_name_lasts_long_after_the_squeeze():
    times = np.arange(90) / 10
    frames = film(VEIN, Doppler(), TIMES, pressing_kpa=4) + film(VEIN, Doppler(), times[len(TIMES) :])
    assert {vessel[1:3] for vessel in watch(frames, times, by_flow=False)[-30:]} == {
        (Label.VEIN, "compression")
    }


def test_hazard_13_an_artery_in_steady_power_doppler_is_no_vein_unless_flow_is_trusted():
    frames = film(replace(ARTERY, pulse=0.01, diastolic=0.35), Doppler(power=True), TIMES[:22])
    assert Label.VEIN in kinds(frames, TIMES[:22])
    assert {vessel.kind for vessel in watch(frames, TIMES[:22], by_flow=False)} == {Label.UNKNOWN}


@pytest.mark.parametrize("nyquist_mm_s", [25, 50, 150])
def test_hazard_13_a_pulse_names_an_artery_even_when_it_aliases(nyquist_mm_s):
    found = kinds(film(ARTERY, Doppler(nyquist_mm_s=nyquist_mm_s)))
    assert Label.VEIN not in found
    assert found[-1] == Label.ARTERY


@pytest.mark.parametrize("colours", [ColourMap(), ColourMap(60, 0.95, 40), ColourMap(160, 0.2, 255, 100)])
@pytest.mark.parametrize("tilt", [1, -1])
def test_neither_the_colour_map_nor_the_tilt_matters(colours, tilt):
    for vessel in (VEIN, ARTERY):
        images = [colours.paint(frame.b_mode, tilt * frame.shift) for frame in film(vessel, Doppler(), BRIEF)]
        assert kinds(images, BRIEF)[-1] == vessel.kind


@pytest.mark.parametrize("doppler", [None, Doppler(clutter=0.6)], ids=["B-mode", "flash"])
def test_hazard_13_a_still_lumen_without_flow_is_no_vein(doppler):
    found = kinds(film(replace(VEIN, speed_mm_s=0), doppler, speed_mm_s=10))
    assert len(found) > 15
    assert Label.VEIN not in found


def test_hazard_13_a_coloured_marker_is_not_flow():
    images = [cv2.cvtColor(frame.image, cv2.COLOR_GRAY2RGB) for frame in film(VEIN, None)]
    marked = [cv2.circle(image, (96, 70), 16, (0, 0, 200), -1) for image in images]
    assert set(kinds(marked)) == {Label.UNKNOWN}


@pytest.mark.parametrize("times", [np.arange(31) / 4, TIMES + 0.3 * (np.arange(31) // 2)])
def test_hazard_13_frames_that_could_miss_a_systole_name_nothing(times):
    assert set(kinds(film(VEIN, Doppler(), times), times)) == {Label.UNKNOWN}


def test_without_doppler_compression_names_a_vein_and_a_beating_wall_an_artery():
    assert (Label.VEIN, "compression") in [
        vessel[1:3] for vessel in watch(film(VEIN, None, pressing_kpa=4), by_flow=False)
    ]
    assert watch(film(ARTERY, None))[-1][1:3] == (Label.ARTERY, "pulsing wall")
    assert Label.VEIN not in kinds(film(ARTERY, None, pressing_kpa=7))


def test_hazard_13_a_vein_whose_outline_takes_in_an_artery_loses_its_name():
    rng, segmenter, named = np.random.default_rng(0), Segmenter("us", by_flow=True), 0
    for time_s in np.arange(50) / 10:
        apart_mm = np.interp(time_s, (2, 4), (6, 2.6))
        pair = VEIN.section(0, 8, time_s), replace(ARTERY, diameter_mm=2).section(apart_mm, 8, time_s)
        frame = render_duplex(LIMB, pair, SCANNER, rng, Doppler())
        veins = segmenter.step(frame.image, time_s).mask == Label.VEIN
        named += veins.any()
        assert veins[frame.labels == Label.ARTERY].mean() < 0.25
    assert named > 5


def signs(**columns):
    rows = np.zeros((30, len(Sign)), np.float32)
    for name, values in {"ELAPSED_S": 0.1, **columns}.items():
        rows[:, Sign[name]] = values
    return rows


def test_hazard_13_the_classifier_alone_names_nothing():
    flat = np.linspace(0, -1, 30)
    for shown in (signs(), signs(CORE_POLARITY=1), signs(CORE_POLARITY=(-1) ** np.arange(30), LIVE=1)):
        assert verdict_on(shown, 20, 0, 0).kind == Label.UNKNOWN
    assert verdict_on(signs(), 0, 20, 0).kind == Label.UNKNOWN
    assert verdict_on(signs(LOG_HEIGHT=flat, LOG_AREA=flat), 20, 0, 0).kind == Label.VEIN
    assert verdict_on(signs(LOG_HEIGHT=flat, LOG_AREA=-flat), 20, 0, 0).kind == Label.UNKNOWN


def test_hazard_13_the_vessel_network_can_veto_a_name():
    assert verdict_on(signs(CORE_POLARITY=1, LIVE=1, VOTE=-3), 20, 0, 0).kind == Label.VEIN
    assert verdict_on(signs(CORE_POLARITY=1, LIVE=1, VOTE=5), 20, 0, 0).kind == Label.UNKNOWN


def test_hazard_13_an_outline_that_flickers_or_fades_has_not_collapsed():
    def collapsed(height_px, width_px):
        height, width = np.log(np.broadcast_arrays(height_px, width_px))
        return has_collapsed(signs(LOG_HEIGHT=height, LOG_WIDTH=width, LOG_AREA=height + width))

    press = np.linspace(1, 0.35, 30)
    assert collapsed(12 * press, 12)
    assert not collapsed(4 * press, 4)
    assert not collapsed(np.where(np.arange(30) % 5, 12, 4), 12)
    assert not collapsed(12 * press**2, 12 * press)
