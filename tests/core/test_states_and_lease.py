import itertools

import pytest

from trocar.core.lease import Lease
from trocar.core.states import TRANSITIONS, Event, State


@pytest.mark.parametrize(("state", "event"), list(itertools.product(State, Event)))
def test_every_pair_of_state_and_event_obeys_the_rules(state, event):
    after = TRANSITIONS[state][event]
    if event is Event.FAULT:
        assert after is State.FAULT
    elif state is State.FAULT:
        assert after is (State.DISABLED if event is Event.CLEAR else State.FAULT)
    elif event is Event.STOP:
        assert after is State.DISABLED
    elif event is Event.ENABLE:
        assert after is State.ENABLED
    elif event is Event.PAUSE and state is State.ENABLED:
        assert after is State.PAUSED
    else:
        assert after is state


def test_one_operator_holds_the_lease_until_it_expires():
    lease = Lease(1.0)
    assert lease.hold(0.0, "a")
    assert not lease.hold(0.5, "b")
    assert lease.hold(0.9, "a")
    assert not lease.expire(1.8)
    assert lease.expire(2.0)
    assert not lease.expire(2.1)
    assert lease.hold(2.1, "b")


def test_only_the_holder_releases_the_lease():
    lease = Lease(1.0)
    lease.hold(0.0, "a")
    assert not lease.release("b")
    assert lease.holder == "a"
    assert lease.release("a")
    assert lease.holder is None
