"""`make platforms`: what pip would choose on each supported system is a wheel. Nothing is installed there."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2] / "pyproject.toml"
SYSTEMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
]


def resolved(requirements, system, python, *options, macos="15.0"):
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "--quiet",
        "--no-header",
        "--no-annotate",
        *options,
    ]
    command += [
        "--python",
        sys.executable,
        "--python-platform",
        system,
        "--python-version",
        python,
        requirements,
    ]
    done = subprocess.run(
        command, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos}, capture_output=True, text=True
    )
    return done.stdout.split() if done.returncode == 0 else done.stderr


def needing_a_compiler(requirements, system, python):
    """pip takes the newest version even if that has only source, so an older wheel is not enough."""
    wheels = resolved(requirements, system, python, "--only-binary=:all:")
    if isinstance(wheels, str):
        return [wheels]
    return [package for package in resolved(requirements, system, python) if package not in wheels]


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_required_package_has_a_wheel(system, python):
    assert needing_a_compiler(PROJECT, system, python) == []


@pytest.mark.parametrize("python", ["3.11", "3.14"])
def test_macos_14_has_wheels_of_some_allowed_version(python):
    assert "numba" in {
        line.partition("==")[0]
        for line in resolved(PROJECT, SYSTEMS[-1], python, "--only-binary=:all:", macos="14.0")
    }


def test_a_package_without_a_wheel_would_be_noticed(tmp_path):
    (tmp_path / "requirements.in").write_text("vqf==2.1.2")
    assert "vqf" in needing_a_compiler(tmp_path / "requirements.in", "aarch64-manylinux_2_28", "3.14")[0]
