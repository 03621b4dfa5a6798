"""What `track` is validated on is what the live guide runs."""

import numpy as np
import pytest

from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.models.respiration.window import extremes, new_window
from trocar.procedures import build_guide
from trocar.procedures.breathing import Signal, fit, track


def both_ways(bellows, model, trouble, fix_rows):
    """The live guide's decisions, the table's rows and the truth, with trouble from row 620 on."""
    columns, true_mm = bellows
    time_s, belt, true_mm = columns["time_s"], columns["belt"].copy(), true_mm.copy()
    calibration = fit(Signal(time_s[:600], belt[:600]), Signal(time_s[:600], true_mm[:600]), model=model)
    match trouble:
        case "slip", breaths:
            belt[620:] += 40 * breaths * np.minimum(np.arange(580) / 30, 1)
        case "frozen", rows:
            belt[620 : 620 + rows] = belt[620]
        case "shift", shift_mm:
            true_mm[620:, 0] += shift_mm
        case "wild", off_mm:
            true_mm[700] += off_mm
    guide, decisions = build_guide(calibration, {}), []
    for row, now in enumerate(time_s):
        sample = Sample("surrogate", now, belt[row : row + 1])
        new = {"surrogate": [sample], "fix": [Sample("fix", now, true_mm[row])] * (row in fix_rows)}
        decisions.append(guide.step(now, Inputs(State.ENABLED, new, {"surrogate": sample})))
    fixes = Signal(time_s[fix_rows], true_mm[fix_rows])
    return decisions, track(Signal(time_s, belt), fixes, calibration=calibration), true_mm


@pytest.mark.parametrize("model", ["adaptive", "linear"])
@pytest.mark.parametrize(
    "fix_rows", [range(0, 600, 20), range(0, 1200, 20)], ids=["fixes end", "fixes go on"]
)
@pytest.mark.parametrize(
    "trouble",
    [("slip", 0.25), ("slip", -0.7), ("frozen", 60), ("shift", 3), ("shift", 30), ("wild", 50)],
    ids=str,
)
def test_every_live_number_is_the_table_s(bellows, model, trouble, fix_rows):
    decisions, table, _ = both_ways(bellows, model, trouble, fix_rows)
    shown = [decision.readings["target_mm"] for decision in decisions]
    # Live, the estimate before a spike stands until it expires. The table leaves that row empty.
    rows = [row for row in np.flatnonzero(table.radius95_mm > 0) if shown[row].radius95 is not None]
    assert len(rows) > 500
    np.testing.assert_allclose([shown[row].value for row in rows], table.position_mm[rows], atol=1e-9)
    np.testing.assert_allclose([shown[row].radius95 for row in rows], table.radius95_mm[rows], atol=1e-9)


@pytest.mark.parametrize("breaths", [0.7, -0.7])
def test_the_table_s_radius_holds_a_slip_from_the_row_on_which_the_guide_stops(bellows, breaths):
    decisions, table, true_mm = both_ways(bellows, "adaptive", ("slip", breaths), range(0, 600, 20))
    slipped = np.array(["slipped" in [alarm.code for alarm in each.alarms] for each in decisions])
    assert slipped[720:].all()
    errors_mm = np.linalg.norm(table.position_mm - true_mm, axis=1)
    first = slice(slipped.argmax(), slipped.argmax() + 20)
    assert (errors_mm[first] > 5).all()
    assert (errors_mm[first] <= table.radius95_mm[first]).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_window_s_extremes_lie_between_those_of_its_span_and_of_a_32nd_more(seed):
    rng = np.random.default_rng(seed)
    time_s = rng.uniform(-50, 1e3) + np.cumsum(10 ** rng.uniform(-3, 0.5, 500))
    values, window = rng.normal(size=500), new_window(2.0)
    for row, now in enumerate(time_s):
        low, high = extremes(window, now, values[row])
        inner, outer = (values[: row + 1][time_s[: row + 1] >= now - span_s] for span_s in (2, 2 + 2 / 32))
        assert outer.min() <= low <= inner.min()
        assert inner.max() <= high <= outer.max()


@pytest.mark.parametrize("breaths", [0.7, -0.7])
def test_once_fixes_confirm_a_slipped_sensor_s_new_seat_its_breaths_are_in_range(bellows, breaths):
    _, table, true_mm = both_ways(bellows, "adaptive", ("slip", breaths), range(0, 1200, 10))
    errors_mm = np.linalg.norm(table.position_mm - true_mm, axis=1)[1100:]
    assert (errors_mm <= table.radius95_mm[1100:]).all()
    assert table.radius95_mm[1100:].max() < 5
