"""Against pyigtl, which speaks header version 2 and shares its conventions with 3D Slicer."""

import time

import numpy as np
import pyigtl
import pytest
import SimpleITK as sitk
from links.benches import DEADLINE_S, connect, pose, reads, samples, writes
from numpy.testing import assert_allclose, assert_array_equal

from trocar.core.errors import DeviceError
from trocar.core.samples import Kind
from trocar.links import igtl

LONG_NAME = "NeedleTipToPatientReference"


@pytest.fixture
def peer_of():
    peers = []

    def start(port):
        peers.append(pyigtl.OpenIGTLinkClient("127.0.0.1", port))
        return peers[-1]

    yield start
    for peer in peers:
        peer.stop()


def transform(name, matrix, **metadata):
    message = pyigtl.TransformMessage(matrix, device_name=name)
    message.header_version, message.metadata = 2 if metadata else 1, metadata
    return message


def test_status_is_honoured_where_present_and_not_required(opened, peer_of):
    link = opened("igtl", [reads("tool", Kind.POSE)], role="server", port=0, clock="arrival")
    peer = peer_of(link.endpoint.port)
    for metadata in ({}, {"TransformStatus": "OK"}, {"TransformStatus": "MISSING"}):
        peer.send_message(transform("tool", pose(), **metadata), wait=False)
    found = samples(link, 3)
    assert [sample.valid for sample in found] == [True, True, False]
    assert_allclose(found[0].value, pose(), atol=1e-4)
    assert "MISSING" in link.status().problem


def test_long_names_come_whole_or_cut(opened, peer_of):
    link = opened(
        "igtl",
        [reads("tip", Kind.POSE, LONG_NAME)],
        [writes("target", Kind.POINT, "PredictedTargetToPatient")],
        role="server",
        port=0,
        header_version=2,
        clock="arrival",
    )
    peer = peer_of(link.endpoint.port)
    peer.send_message(transform(LONG_NAME, pose(1), IGTL_DEVICE_NAME=LONG_NAME + "Other"), wait=False)
    peer.send_message(transform(LONG_NAME, pose(2), IGTL_DEVICE_NAME=LONG_NAME), wait=False)
    peer.send_message(transform(LONG_NAME, pose(3)), wait=False)
    assert_allclose([sample.value for sample in samples(link, 2)], [pose(2), pose(3)], atol=1e-4)

    link.write(time.monotonic(), {"target": np.ones(3)})
    metadata = peer.wait_for_message("PredictedTargetToPat", DEADLINE_S).metadata
    assert metadata == {"IGTL_DEVICE_NAME": "PredictedTargetToPatient", "TransformStatus": "OK"}


@pytest.mark.parametrize(("coordinates", "expected"), [("ras", [10, 20, 30]), ("lps", [-10, -20, 30])])
def test_a_target_lands_in_ras(opened, peer_of, coordinates, expected):
    outputs = [writes("Target", Kind.POINT), writes("Mark", Kind.POINT), writes("Gate", Kind.SWITCH)]
    send_as = {"Mark": "POINT", "Gate": "STRING"}
    link = opened("igtl", writes=outputs, role="server", port=0, coordinates=coordinates, send_as=send_as)
    peer = peer_of(link.endpoint.port)
    connect(link)
    target = np.array([10.0, 20, 30])
    link.write(time.monotonic(), {"Target": target, "Mark": target, "Gate": np.ones(1)})
    assert_array_equal(peer.wait_for_message("Target", DEADLINE_S).matrix[:3, 3], expected)
    assert_array_equal(peer.wait_for_message("Mark", DEADLINE_S).positions, [expected])
    assert peer.wait_for_message("Gate", DEADLINE_S).string == "1"


def test_a_volume_lands_where_itk_puts_it(peer_of):
    voxels = np.arange(4 * 3 * 2, dtype=np.int16).reshape(4, 3, 2)
    saved = sitk.GetImageFromArray(voxels)
    saved.SetSpacing([0.5, 1.5, 3])
    saved.SetOrigin(pose()[:3, 3])
    saved.SetDirection(pose()[:3, :3].ravel())
    index_to_lps = pose() @ np.diag([0.5, 1.5, 3, 1])
    expected_ras = np.array([-1, -1, 1]) * saved.TransformIndexToPhysicalPoint([1, 2, 3])

    with igtl.Server(port=0) as server:
        peer = peer_of(server.port)
        peer.send_message(pyigtl.ImageMessage(voxels, index_to_lps, "lps", device_name="CT"), wait=False)
        ours = server.wait_for("CT", DEADLINE_S).content
        server.send(igtl.Message("CT", igtl.Image.from_lps_volume(voxels, index_to_lps)))
        theirs = peer.wait_for_message("CT", DEADLINE_S)

    assert theirs.world_coordinate_system == "ras"
    for matrix, array in (
        (ours.index_to_ras, ours.voxels[..., 0]),
        (theirs.ijk_to_world_matrix, theirs.image),
    ):
        assert_allclose((matrix @ [1, 2, 3, 1])[:3], expected_ras, atol=1e-3)
        assert_array_equal(array, voxels)


def test_a_mistyped_name_gets_the_names_heard(peer_of):
    with igtl.Server(port=0) as server:
        peer = peer_of(server.port)
        peer.send_message(transform("ProbeToTracker", pose()), wait=False)
        peer.send_message(pyigtl.StringMessage("deeper", device_name="Note"), wait=False)
        assert server.wait_for("Note", DEADLINE_S).content.text == "deeper"
        with pytest.raises(DeviceError, match=r"ProbeToTracker \(TRANSFORM\), Note \(STRING\)"):
            server.wait_for("ProbeToTraker", 0.01)
