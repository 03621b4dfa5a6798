"""One patient, whose volume comes from frames at known places. The arm's sweep is in test_whole.py."""

import pytest
from resection.bench import run, sweep_by_hand

from trocar.phantoms.resection.rehearsal import patient
from trocar.studies.faults.twins import twin_of
from trocar.studies.resection.trials import Theatre


@pytest.fixture(scope="session")
def _unscanned():
    theatre = Theatre(patient(0), last_scan=False)
    theatre.has_rescanned = True
    return theatre


@pytest.fixture
def unscanned(_unscanned):
    return twin_of(_unscanned)


@pytest.fixture(scope="session")
def _reviewing(_unscanned):
    sweep_by_hand(theatre := twin_of(_unscanned))
    theatre.phantom.arm.away, theatre.phantom.tool.away = 1.0, 0.0
    run(theatre, 0.1)
    return theatre


@pytest.fixture
def reviewing(_reviewing):
    """The instruments have been swapped already."""
    return twin_of(_reviewing)


@pytest.fixture(scope="session")
def _firing(_reviewing):
    theatre = twin_of(_reviewing)
    depth_mm = theatre.phantom.organ.tissue.depth_mm
    run(theatre, 10, lambda outcome: depth_mm.sum() > 200 and theatre.phantom.tool.is_firing)
    assert theatre.now < 10
    return theatre


@pytest.fixture
def firing(_firing):
    """A few passes into the first layer."""
    return twin_of(_firing)
