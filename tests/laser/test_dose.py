import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trocar.models.ablation.dose import Setting, beam_on_s, energy_density_j_mm2, irradiance_w_mm2
from trocar.models.ablation.meter import BeamMeter


def meter(interlocked=False, pulses=(0.0, 1.0)):
    made = BeamMeter(interlocked=interlocked, latency_s=0.02, max_latency_s=0.1, silence_s=0.1)
    made.set_pulses(0.0, pulses)
    return made


def feed(target, edges_s, until_s, *, since_s=0.0, lost=()):
    """A pedal that starts up and changes at each edge, heard at the edges and 50 times a second."""
    times_s = sorted({*np.arange(since_s, until_s, 0.02).tolist(), *edges_s, until_s} - set(lost))
    for time_s in times_s:
        if since_s <= time_s <= until_s:
            target.pedal(time_s, sum(edge <= time_s for edge in edges_s) % 2 == 1)


def test_the_papers_figure_4():
    radius_mm = math.sqrt(1 / math.pi)
    assert irradiance_w_mm2(1.0, radius_mm) == pytest.approx(1.0)
    times_s = np.array([0.25, 0.5, 0.75, 1.0, 1.25, 2.0])
    pulsed_s = beam_on_s(times_s, *Setting(mode="RP", pulse_s=0.5).pulses)
    assert energy_density_j_mm2(pulsed_s, radius_mm) == pytest.approx([0.25, 0.5, 0.5, 0.5, 0.75, 1.0])
    assert beam_on_s(times_s, *Setting(mode="Continuous", pulse_s=0.5).pulses) == pytest.approx(times_s)


def test_a_line_spreads_energy_over_the_swept_area():
    assert energy_density_j_mm2(9.0, 0.25, 4.6) == pytest.approx(9 / (4.6 * 0.5 + math.pi / 16))


@given(st.floats(0, 5), st.floats(0.05, 0.5), st.floats(0.05, 1))
def test_beam_time_is_the_integral_of_the_wave(exposure_s, pulse_s, duty):
    times_s = (np.arange(50_000) + 0.5) / 50_000 * exposure_s
    summed_s = np.mean(times_s % (pulse_s / duty) < pulse_s) * exposure_s
    assert beam_on_s(exposure_s, pulse_s, duty) == pytest.approx(summed_s, abs=3e-3)


def test_passes_and_pauses_add_up_exactly_and_each_press_restarts_the_pulses():
    edges_s = [0.1037, 1.3541, 2.0003, 2.7119]
    continuous, pulsed = meter(), meter(pulses=(0.5, 0.5))
    feed(continuous, edges_s, 3.0)
    feed(pulsed, edges_s, 3.0)
    assert continuous.read(3.0).likely_s == pytest.approx(1.2504 + 0.7116, abs=1e-12)
    assert pulsed.read(3.0).likely_s == pytest.approx(0.7504 + 0.5, abs=1e-12)


def test_pulses_may_change_during_a_press():
    counted = meter()
    feed(counted, [0.5], 1.5)
    counted.set_pulses(1.51, (0.1, 0.25))
    feed(counted, [0.5, 2.36], 3.0, since_s=1.52)
    assert counted.read(3.0).likely_s == pytest.approx(1.01 + 0.25)


def test_an_interlock_counts_only_permitted_time_and_its_latency():
    counted = meter(interlocked=True)
    counted.permit(0.0, True)
    feed(counted, [0.5], 1.5)
    counted.permit(1.5, False)
    feed(counted, [0.5], 3.0, since_s=1.52)
    assert counted.read(3.0) == pytest.approx((1.0, 1.02, 1.12))


@given(st.lists(st.floats(0.03, 0.6), min_size=2, max_size=8), st.data())
def test_the_bounds_hold_whichever_edges_are_lost(gaps_s, data):
    edges_s = (np.cumsum(gaps_s[: len(gaps_s) // 2 * 2]) + 0.0013).tolist()
    lost = data.draw(st.sets(st.sampled_from(edges_s)))
    counted = meter()
    feed(counted, edges_s, edges_s[-1] + 0.1, lost=lost)
    least_s, _, most_s = counted.read(edges_s[-1] + 0.1)
    assert least_s - 1e-9 <= sum(edges_s[1::2]) - sum(edges_s[::2]) <= most_s + 1e-9
