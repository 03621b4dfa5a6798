"""The terms of the adaptive model, each with what is expected of its weight before any fix.

Variances are in units of a fix's noise, so one set fits everyone. A term with a larger one is learned from
fewer fixes. Lasting weights hold the correspondence; the others wander about zero, with their `memory_s`.
"""

import math
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.models.respiration import features as f

DRIFT_S = 100.0
_FREE_VARIANCE = 1e4
_PASSING_S = 3.0
_DELAY_VARIANCE = 10.0
_OFFSET_VARIANCE, _PASSING_VARIANCE, _WANDER_VARIANCE, _MINOR_VARIANCE = 3.0, 0.5, 0.2, 3.0


class Term(NamedTuple):
    feature: int
    variance: float = 1.0
    memory_s: float = math.inf


TERMS = (
    *(Term(feature, _FREE_VARIANCE) for feature in (f.ONE, f.MAIN)),
    Term(f.RATE, _DELAY_VARIANCE),
    *map(Term, (f.LAG, f.LONG_LAG, f.BASELINE, f.SQUARE, f.CUBE, f.BUMP, f.LOOP, f.PACE)),
    # Organs stick and slide, so part of their lag depends on the breath's direction and not on its speed.
    *map(Term, (f.DIRECTION, f.HEADING, f.SLIDE)),
    Term(f.ONE, _OFFSET_VARIANCE, DRIFT_S),
    *(Term(feature, _WANDER_VARIANCE, DRIFT_S) for feature in (f.SWING, f.LAG, f.DIRECTION)),
    Term(f.ONE, _PASSING_VARIANCE, _PASSING_S),
    Term(f.SWING, _WANDER_VARIANCE, _PASSING_S),
)

_FIRST_EDITION = (
    *((feature, math.inf) for feature in (f.ONE, f.MAIN, f.RATE, f.LAG, f.LONG_LAG, f.SQUARE, f.LOOP)),
    (f.BASELINE, math.inf),
    *((feature, DRIFT_S) for feature in (f.ONE, f.SWING, f.LAG)),
    (f.SQUARE, math.inf),  # It drifted, by too little to matter, and so joins the lasting one.
    *((feature, _PASSING_S) for feature in (f.ONE, f.SWING)),
)
_STICKING = tuple((feature, math.inf) for feature in (f.HEADING, f.BUMP, f.SLIDE))


def with_minors(minor_terms: int) -> tuple[Ints, Floats, Floats]:
    """Each term's feature, variance and rate of forgetting."""
    minors = [Term(f.MINOR + term, _MINOR_VARIANCE) for term in range(minor_terms)]
    columns, variances, memories_s = zip(*TERMS, *minors, strict=True)
    return np.array(columns), np.array(variances), 1 / np.array(memories_s)


def from_first_edition(stored_terms: int, sticking: bool) -> Floats:
    """The matrix that takes the weights of a first-edition file to these terms, where it may lack some."""
    places = [(term.feature, term.memory_s) for term in TERMS]
    rows = [places.index(term) for term in _FIRST_EDITION + _STICKING * sticking]
    size = len(TERMS) + max(stored_terms - len(rows), 0)
    return np.eye(size)[:, [*rows, *range(len(TERMS), size)]]
