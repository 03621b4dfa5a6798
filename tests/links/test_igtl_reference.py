"""Every type of message, in both directions, against the reference C++ library."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from links.benches import DEADLINE_S, collect
from numpy.testing import assert_allclose, assert_array_equal

from trocar.links import igtl
from trocar.links.igtl.units import stated_unit

HEADERS = Path("/usr/include/openigtlink")
MATRIX = np.array([[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1.0]])
CORNERS = np.array([[0, 0, 7], [1, 2, 7], [2, 4, 7.0]])


@pytest.fixture
def peer_program(tmp_path):
    if not (HEADERS.is_dir() and shutil.which("g++")):
        pytest.skip("needs g++ and libopenigtlink-dev")
    source, program = Path(__file__).with_name("igtl_peer.cxx"), tmp_path / "peer"
    subprocess.run(["g++", "-w", f"-I{HEADERS}", source, "-o", program, "-lOpenIGTLink"], check=True)
    return program


def test_the_reference_library_and_we_understand_each_other(peer_program):
    contents = {
        "transform": igtl.Transform(MATRIX),
        "position": igtl.Position(np.array([1, 2, 3.0]), np.array([0.8, 0, 0, 0.6])),
        "tdata": igtl.TrackingData({"Probe": np.eye(4), "Needle": MATRIX}),
        "image": igtl.Image.from_frame(np.arange(6, dtype=np.uint8).reshape(2, 3), np.diag([0.5, 2, 1, 1])),
        "sensor": igtl.Sensor(np.array([1.5, -2])),
        "string": igtl.String("hello"),
        "status": igtl.Status(igtl.StatusCode.NOT_READY, 0, "Warming", "wait"),
        "point": igtl.Points(np.array([[4, 5, 6.0]]), ["Entry"]),
        "polydata": igtl.PolyData.from_triangles(CORNERS, np.array([[2, 0, 1]])),
    }
    with igtl.Server(port=0) as server:
        peer = subprocess.Popen([peer_program, str(server.port)], stdout=subprocess.PIPE, text=True)
        messages = collect(server.poll, len(contents))
        for name, content in contents.items():
            server.send(igtl.Message(name, content))

    assert peer.communicate(timeout=DEADLINE_S)[0].splitlines() == [
        "transform 0 -1 0 10 1 0 0 20 0 0 1 30",
        "position 1 2 3 0 0 0.6 0.8",
        "tdata Needle 0 -1 0 10 1 0 0 20 0 0 1 30",
        "image 3x2x1 0.5 2 1 0.5 1 0 4",
        "sensor 1.5 -2",
        "string hello",
        "status 13 Warming wait",
        "point Entry 4 5 6",
        "polydata 2 4 7 2 0 1",
    ]
    assert {message.stamp_s for message in messages} == {1700000000.25}
    got = {message.name: message.content for message in messages}
    assert_array_equal(got["transform"].matrix, MATRIX)
    assert_allclose(got["position"].position_mm, [1, 2, 3])
    assert_allclose(got["position"].quaternion_wxyz, [0.8, 0, 0, 0.6], atol=1e-7)
    assert_array_equal(got["tdata"].tools["Needle"], MATRIX)
    assert_array_equal(got["image"].frame, [[1, 2, 3], [256, 512, 768]])
    assert_allclose(got["image"].index_to_ras @ [1, 0.5, 0, 1], MATRIX[:, 3])
    assert_allclose(got["image"].index_to_ras[:, :3], MATRIX[:, :3] * [0.5, 2, 1])
    assert_array_equal(got["sensor"].values, [981, -0.5])
    assert stated_unit(got["sensor"].unit) == ("m/s2", 0.01)
    assert got["string"] == igtl.String("hello")
    assert got["status"] == igtl.Status(igtl.StatusCode.HARDWARE_FAILURE, -7, "Cable", "unplugged")
    assert (got["point"].names, got["point"].positions_mm.tolist()) == (["Entry"], [[4, 5, 6]])
    assert_array_equal(got["polydata"].points_mm, CORNERS)
    assert_array_equal(got["polydata"].polygons.rows(3), [[2, 0, 1]])
