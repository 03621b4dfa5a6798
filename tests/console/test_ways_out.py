"""No dead ends: after any fault button, at any step, the page alone leads back to work."""

import re

import pytest
from console.bench import Bench, catch_up
from console.layout import cut_off
from console.operators import DISABLED, OPERATORS
from playwright.sync_api import expect

from trocar.procedures import live_procedures

SHARE = {
    "breathing": ("slip", "inhaling"),
    "laser": ("power-knob", "firing"),
    "resection": ("smoke", DISABLED),
    "scan": ("bone", "sweep"),
    "tendon": ("collision", "following"),
    "vein": ("collapse", "place"),
}


def seated(console, procedure):
    session = Bench.rehearsing(procedure, poll_s=2.0, stopped=True)
    page = console(session)
    session.let_pass(0.5)
    catch_up(page, session)
    return OPERATORS[procedure](page, session)


@pytest.mark.parametrize("procedure", live_procedures())
def test_a_lasting_fault_is_read_whole_at_both_sizes_and_taken_back(console, procedure, tmp_path):
    operator = seated(console, procedure)
    operator.meet(*SHARE[procedure])
    assert not re.search(r"[a-z]_[a-z]", " ".join(operator.page.locator("#alarm, main").all_inner_texts()))
    expect(operator.page.locator("[data-fault][aria-pressed=true]")).to_have_count(1)
    assert cut_off(operator.page, tmp_path / procedure) == []
    operator.recover()


@pytest.mark.parametrize(
    ("procedure", "step"),
    [(name, step) for name, each in OPERATORS.items() for step in (DISABLED, *each.steps)],
)
def test_every_fault_button_at_every_step(console, procedure, step):
    """One run meets them all where it can, so whatever a fault leaves behind is there for the next."""
    operator = seated(console, procedure)
    buttons = operator.page.locator("[data-fault]")
    buttons.first.wait_for()
    unread = []
    for fault in buttons.evaluate_all("(buttons) => buttons.map((button) => button.dataset.fault)"):
        if operator.is_past(step):
            operator.page.close()
            operator = seated(console, procedure)
        print(f"Pressing {fault} after {operator.session.now:.0f} s")
        operator.meet(fault, step)
        unread += cut_off(operator.page)
        operator.recover()
    assert unread == []
