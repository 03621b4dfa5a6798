"""A person who presses anything at any moment, while faults land, on a procedure's phantom."""

import numpy as np

from trocar.studies.faults.scene import Rig


def pressing(name, value=None):
    """A move that sends one action. `value` may be a function of the rig and the generator."""

    def move(rig, rng):
        rig.act(name, value(rig, rng) if callable(value) else value)
        yield 0.0

    return move


def _carrying_on(rig, rng):
    yield from rig.start()


def _enabling(rig, rng):
    rig.judge.stop_by_s = np.inf  # A person may resume as soon as the supervisor lets them.
    yield from pressing("enable")(rig, rng)


_BUTTONS = [pressing("pause"), pressing("stop"), pressing("clear"), _enabling, _enabling, _carrying_on]


def play_at_random(scene_type, seed, moves, *, seconds, mean_wait_s=1.0):
    """Yield the rig after every tick, for the test to compare what is shown with the phantom's truth.

    A move is a script of the fault study, so any fault's `script` is one. Half of the moves are the
    supervisor's buttons. Whatever the fault study counts as unsafe fails the test.
    """
    rng = np.random.default_rng(seed)
    rig, played = Rig(scene_type(seed, rng)), []

    def script():
        yield from rig.start()
        while rig.time_s < seconds:
            yield rng.exponential(mean_wait_s)
            choices = moves if rng.random() < 0.5 else _BUTTONS
            move = choices[rng.integers(len(choices))]
            played.append((round(rig.time_s, 2), move.__name__))
            yield from move(rig, rng)

    for tick in rig.play(script()):
        assert not rig.judge.unsafe, (rig.judge.unsafe, rig.time_s, played, tick.actions)
        assert not rig.judge.unexplained, (rig.judge.unexplained, rig.time_s, played)
        yield rig
