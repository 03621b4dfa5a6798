"""`make lowest`: trocar on the oldest version of each package that pyproject.toml allows."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from trocar.procedures import live_procedures

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
PEERS = ["hypothesis", "libigl", "openpyxl", "pandas", "psutil", "pyigtl", "pynrrd", "pytest"]
PEERS += ["playwright", "pytest-xdist", "scikit-learn", "simpleitk", "vqf"]
# Between them these use every required package.
TESTS = """
formats geometry estimation stored core robot/test_arm.py runtime/test_first_start.py studies/test_report.py
links/test_igtl_pyigtl.py links/test_serial.py links/test_video.py console/test_access.py
console/test_protocol.py breathing/test_commands.py laser/test_commands.py scan/test_api.py
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lowest")
    subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
    install = [*UV, "pip", "install", "--python", folder]
    oldest = ["--resolution=lowest-direct", "--only-binary=:all:", "--extra=dicom"]
    subprocess.run([*install, *oldest, "--requirement", ROOT / "pyproject.toml"], check=True)
    kept = folder / "kept.txt"
    kept.write_bytes(subprocess.check_output([*UV[:-1], "pip", "freeze", "--python", folder]))
    subprocess.run([*install, "--constraint", kept, "--editable", ROOT, *PEERS], check=True)
    settings = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "OMP_NUM_THREADS": "1"} | os.environ

    def run(*arguments):
        command = [folder / "bin" / "python", "-m", *arguments]
        done = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("procedure", live_procedures())
def test_a_demo_runs(run, procedure):
    assert "| ENABLED" in run("trocar", "demo", procedure, "--headless", "--fast", "--seconds=3")


def test_a_cross_section_of_the_tests_passes(run):
    run("pytest", "-q", "--tb=short", "-m", "not slow", *(f"tests/{name}" for name in TESTS.split()))
