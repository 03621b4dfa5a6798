"""Many tests set up the same phantom, so the dear and pure steps of that are done once for a run."""

import hashlib
import pickle
import pkgutil

import pytest

from trocar.core.files import atomic_path

# Only as the phantoms call them: a test of these functions themselves gets no stored answer.
STEPS = [
    "trocar.phantoms.breathing.rehearsal.calibrate",
    "trocar.phantoms.laser.rehearsal._calibration_cuts",
    "trocar.phantoms.scan.bench._placed",
    "trocar.phantoms.scan.bench.cut_patch",
    "trocar.phantoms.scan.bench.sample_around",
    "trocar.phantoms.tendon.rehearsal.fit",
]


def remembering(name, folder):
    step = pkgutil.resolve_name(name)

    def remembered(*arguments, **options):
        path = folder / hashlib.sha256(pickle.dumps((name, arguments, options))).hexdigest()
        if not path.exists():
            with atomic_path(path) as partial:
                partial.write_bytes(pickle.dumps(step(*arguments, **options)))
        return pickle.loads(path.read_bytes())

    return remembered


@pytest.fixture(scope="session", autouse=True)
def shared_setups(tmp_path_factory, worker_id):
    """For `make test`'s workers. A few tests run alone would only wait for every phantom's imports."""
    folder = tmp_path_factory.getbasetemp().parent / "setups"
    with pytest.MonkeyPatch.context() as patch:
        for name in STEPS if worker_id != "master" else ():
            patch.setattr(name, remembering(name, folder))
        yield
