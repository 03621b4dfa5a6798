"""No dead ends: after any fault button, at any step, the page alone leads back to work."""

import pytest
from console.bench import Bench, catch_up
from console.operators import OPERATORS

from trocar.procedures import live_procedures


def seated(console, procedure):
    session = Bench.rehearsing(procedure, poll_s=2.0, stopped=True)
    page = console(session)
    session.let_pass(0.5)
    catch_up(page, session)
    return OPERATORS[procedure](page, session)


def test_every_procedure_has_an_operator():
    assert sorted(OPERATORS) == live_procedures()


@pytest.mark.parametrize(
    ("procedure", "step"), [(name, step) for name, each in OPERATORS.items() for step in each.steps]
)
def test_every_fault_button_at_every_step(console, procedure, step):
    """One run meets them all, so whatever a fault leaves behind is there for the next."""
    operator = seated(console, procedure)
    buttons = operator.page.locator("[data-fault]")
    buttons.first.wait_for()
    for fault in buttons.evaluate_all("(buttons) => buttons.map((button) => button.dataset.fault)"):
        operator.meet(fault, step)
