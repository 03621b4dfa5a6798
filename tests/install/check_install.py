"""`make wheel`: trocar as a new lab gets it, in a clean environment outside the checkout.

It needs a package index and minutes, so `make test` leaves it out. TROCAR_INSTALL, if set, holds what to give
pip instead of a wheel built here, such as git+file:///path/to/trocar.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import plugin
import pytest
import SimpleITK
from manual import inputs

from trocar.cli.app import COMMANDS
from trocar.procedures import live_procedures

ROOT = Path(__file__).parents[2]
MOST_MB = 1200
"""Of files, with byte code. The install page gives the size."""
# Root writes anywhere, unless it gives up the right to.
AS_A_USER = [shutil.which("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def tracked(folder):
    listed = subprocess.run(["git", "ls-files"], cwd=folder, check=True, capture_output=True, text=True)
    return set(listed.stdout.splitlines())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The source archive, and the wheel that was built from it."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(built, tmp_path_factory):
    """It is installed with no compiler, and trocar's own folder is then made read-only."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder)
    wanted = shlex.split(os.environ.get("TROCAR_INSTALL", "")) or [built[1]]
    pip = [sys.executable, "-m", "pip", "--python", folder]
    subprocess.run([*pip, "install", "--only-binary=:all:", *wanted], check=True)
    subprocess.run([*pip, "install", "--no-compile", plugin.FOLDER], check=True)
    package = next(folder.glob("lib/*/site-packages/trocar"))
    subprocess.run(["chmod", "-R", "a-w", package], check=True)
    yield folder
    written = list(package.rglob("*.nb?"))
    subprocess.run(["chmod", "-R", "u+w", package], check=True)
    shutil.rmtree(folder)
    assert not written


@pytest.fixture
def installed(environment, tmp_path, tmp_path_factory):
    """Runs a program of the environment, with no compiler on the path and no other host allowed.

    `warm` takes trocar's files from the checkout, where the tests have compiled its kernels. The first test
    shows that the wheel's are the same.
    """
    attempts, shared_home = tmp_path / "attempts.log", tmp_path_factory.getbasetemp()

    def run(*command, code=0, home=shared_home, warm=False):
        variables = {"PATH": environment / "bin", "HOME": home, "OFFLINE_LOG": attempts}
        folders = [
            ROOT / "tests" / "offline",
            *[ROOT / "src"] * (warm and "TROCAR_INSTALL" not in os.environ),
        ]
        variables |= {"PYTHONPATH": os.pathsep.join(map(str, folders))}
        command = [*AS_A_USER, environment / "bin" / command[0], *command[1:]]
        result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert not attempts.exists(), attempts.read_text()
        assert result.returncode == code, result.stderr
        return result.stdout + result.stderr

    return run


def test_the_archives_hold_the_project_and_nothing_else(built):
    with tarfile.open(built[0]) as source, zipfile.ZipFile(built[1]) as wheel:
        assert {name.partition("/")[2] for name in source.getnames()} == tracked(ROOT) | {"PKG-INFO"}
        packed = {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}
        assert packed.keys() == tracked(ROOT / "src")
        assert [name for name, data in packed.items() if data != (ROOT / "src" / name).read_bytes()] == []
        assert any(name.endswith("/licenses/LICENSE") for name in wheel.namelist())
        cards = b"".join(wheel.read(name) for name in wheel.namelist() if name.endswith(".md"))
        networks = [Path(name).name for name in wheel.namelist() if name.endswith(".onnx")]
    assert networks
    assert [name for name in networks if name.encode() not in cards] == []


def test_the_installation_has_not_grown(environment):
    files = (path for path in (environment / "lib").rglob("*") if path.is_file())
    sizes = Counter()
    for path in files:
        sizes["byte code" if path.suffix == ".pyc" else "the rest"] += path.stat().st_size / 1e6
    print(f"Installed: {sizes.total():.0f} MB, of which {sizes['byte code']:.0f} MB is byte code")
    assert sizes["byte code"] and sizes.total() < MOST_MB


def test_an_attempt_to_reach_another_host_would_be_noticed(installed, tmp_path):
    """Only the audit event is raised; there is no socket."""
    with pytest.raises(AssertionError, match="elsewhere"):
        installed("python", "-c", "import sys; sys.audit('socket.connect', None, ('elsewhere.invalid', 80))")


def test_every_module_imports_without_the_extras(installed):
    script = """
import importlib.util, pkgutil, trocar
assert not any(map(importlib.util.find_spec, ["torch", "distributed", "cyclonedds", "gdcm"]))
assert not any(map(importlib.util.find_spec, ["igl", "sklearn", "vqf"]))
for module in pkgutil.walk_packages(trocar.__path__, "trocar."):
    if not module.name.startswith(("trocar.training", "trocar.links.ros2.")):
        importlib.import_module(module.name)
        print(module.name)
"""
    assert {f"trocar.cli.{name}" for name in COMMANDS} <= set(
        installed("python", "-c", script, warm=True).split()
    )


@pytest.mark.parametrize("procedure", [*live_procedures(), "thermal"])
def test_a_demo_runs(installed, procedure):
    trocar = partial(installed, "trocar", warm=procedure not in ("laser", "thermal"))
    assert "| ENABLED" in trocar(
        "demo", procedure, "--headless", "--fast", "--seconds=3", "--record=run.mcap"
    )
    assert "identical" in trocar("replay", "run.mcap", "--check")


def test_the_console_opens(installed):
    assert "http://127.0.0.1:" in installed("trocar", "demo", "laser", "--no-browser", "--seconds=1")


@pytest.mark.parametrize(
    "command",
    [
        "vein segment cine.dcm --modality us -o out",
        "vein segment left.mp4 --right right.mp4 --modality nir -o out",
        "stereo left.png right.png --method structured-light --calibration cameras.yaml -o out.ply",
        "breathing fit minute.csv --surrogate belt -o cal.json --report out.html",
    ],
)
def test_the_shipped_networks_and_reports_work(installed, tmp_path, command):
    for name in filter(inputs.maker_of, command.split()):
        inputs.maker_of(name)(tmp_path / name)
    installed("trocar", *command.split(), warm=True)
    assert (tmp_path / command.split()[-1]).exists()


def test_the_publications_baselines_need_no_extra(installed, tmp_path):
    inputs.maker_of("minute.csv")(tmp_path / "minute.csv")
    command = "breathing fit minute.csv --surrogate belt --model rakeld -o cal.json"
    installed("trocar", *command.split(), warm=True)
    assert "gmr" in installed("trocar", "study", "laser", warm=True)


def test_jpeg_2000_needs_no_extra(installed, tmp_path):
    writer, pixels = SimpleITK.ImageFileWriter(), np.arange(4096, dtype=np.uint16).reshape(64, 64)
    writer.SetFileName(str(tmp_path / "a.dcm"))
    writer.SetUseCompression(True)
    writer.SetCompressor("JPEG2000")
    writer.Execute(SimpleITK.GetImageFromArray(pixels))
    assert "JPEG 2000" in installed("trocar", "inspect", "a.dcm")
    script = "from trocar.formats.sources import open_source as o; print(o('a.dcm').streams[0].array().sum())"
    assert int(installed("python", "-c", script)) == pixels.sum()


def test_kernels_compile_even_with_nowhere_to_keep_them(installed, tmp_path):
    (tmp_path / "home").mkdir(mode=0o555)
    installed("trocar", "tendon", "excite", "--tool=dvrk-psm", "-o", "plan.csv", home=tmp_path / "home")
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("cluster", "study laser --cluster tcp://127.0.0.1:0"),
        ("dicom", f"inspect {ROOT}/tests/cases/dicom-damaged/jpeg_lossless.dcm"),
        ("ros", "phantom breathing --link ros2 --seconds 0"),
        ("train", "light train -o network.onnx"),
    ],
)
def test_a_missing_extra_says_how_to_add_it(installed, environment, extra, command):
    message = installed("trocar", *command.split(), code=2, warm=True)
    assert f'{environment}/bin/python -m pip install "trocar[{extra}]"' in message
