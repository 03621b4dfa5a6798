"""Shared by the tests of links."""

import time

import numpy as np
from scipy.spatial.transform import Rotation

from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.links import Wire
from trocar.links.igtl.message import pack

DEADLINE_S = 60


def pose(seed=0):
    random = np.random.default_rng(seed)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
    matrix[:3, 3] = random.uniform(-200, 200, 3)
    return matrix


VALUES = {
    Kind.SIGNAL: np.array([1.5, -2.25, 1e-3, 4e5]),
    Kind.SWITCH: np.ones(1),
    Kind.POINT: np.array([10.0, -20.0, 30.5]),
    Kind.POSE: pose(),
    Kind.ORIENTATION: np.array([0.5, 0.1, -0.7, 0.5]),
    Kind.IMU: np.array([0.1, -0.2, 9.8, 0.01, 0.02, -0.03]),
    Kind.JOINTS: np.array([0.1, -0.2, 120.0]),
    Kind.WRENCH: np.array([1.0, 2.0, -3.0, 40.0, 50.0, -60.0]),
    Kind.IMAGE: np.arange(4 * 5 * 3, dtype=np.uint8).reshape(4, 5, 3),
    Kind.TEXT: 'Leber "ä"\n2',
}


def reads(name, kind, *remote, **port):
    return Wire(Input(name=name, kind=kind, **port), remote or (name,))


def writes(name, kind, *remote, **port):
    return Wire(Output(name=name, kind=kind, **port), remote or (name,))


def packed(message, version):
    return b"".join(pack(message, version))


def until(condition):
    """Call `condition` until it gives something."""
    deadline = time.monotonic() + DEADLINE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)
    return found


def collect(receive, count):
    found = []
    until(lambda: found.extend(receive()) or len(found) >= count)
    return found


def samples(link, count=1):
    return collect(lambda: link.read(time.monotonic()), count)


def connect(*links):
    until(
        lambda: [link.read(time.monotonic()) for link in links] and all(x.status().connected for x in links)
    )


def assert_same(found, expected):
    if isinstance(expected, str):
        assert found == expected
    else:
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
