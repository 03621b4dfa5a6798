import os
from pathlib import Path
from typing import NamedTuple

import plugin
import pytest
from hypothesis import settings
from shared_setups import shared_setups  # noqa: F401

from trocar.cli.app import main
from trocar.core.plugins import LINK_TYPES, PROCEDURES

_WITH_PEERS = ("test_ros2", "test_dvrk", "test_igtl_reference", "test_igtl_pyigtl")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    folder = Path(os.environ.get("TROCAR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("real data not found: set TROCAR_DATA")
    return folder


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def trocar(capsys):
    """Run the command line in this process: `trocar("laser", "fit", path, "-o", output)`."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Result(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    _, *slow = Path(__file__).with_name("slow.txt").read_text().splitlines()
    for item in items:
        if item.nodeid.startswith(tuple(slow)):
            item.add_marker("slow")
        if "browser" in item.fixturenames or item.path.name.startswith(_WITH_PEERS):
            item.add_marker("peers")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI nothing may be missing, so a skip fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def with_plugin(tmp_path_factory, monkeypatch):
    """`with_plugin()` installs the example plug-in for this test, and for the processes that it starts."""

    def install(entry_points=None):
        for folder in plugin.register(tmp_path_factory.mktemp("site"), entry_points):
            monkeypatch.syspath_prepend(folder)
        for registry in (PROCEDURES, LINK_TYPES):
            monkeypatch.setitem(vars(registry), "_installed", None)
            del registry._installed

    return install
