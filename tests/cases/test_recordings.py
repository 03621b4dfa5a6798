"""Bags, sequences and PLUS configurations as labs have them."""

import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from formats.test_rosbag import STORE, header, make
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from sweeps import write_config, write_mha

from trocar.formats.inspection import inspect
from trocar.formats.plus.config import PlusConfig, write_transform
from trocar.formats.ros_images import image_of
from trocar.formats.sources import open_source
from trocar.formats.tables import read_table
from trocar.procedures.scan import reconstruct

CASES = Path(__file__).parent
RED = np.tile(np.array([200, 40, 20], np.uint8), (4, 6, 1))
WALL_NS = 1_778_233_429 * 10**9


def write_bag(path, messages):
    """Each is a topic and a message, or a topic, a type and bytes. They arrive 10 ms apart."""
    with rosbag2.Writer(path, version=9) as writer:
        topics = {}
        for number, (topic, *content) in enumerate(messages):
            name = content[0] if len(content) == 2 else content[0].__msgtype__
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, name, typestore=STORE)
            data = content[1] if len(content) == 2 else STORE.serialize_cdr(content[0], name)
            writer.write(topics[topic], WALL_NS + number * 10**7, data)
    return path


def point(time_s):
    return make("geometry_msgs/PointStamped", header(time_s), make("geometry_msgs/Point", time_s, 0.0, 0.0))


def raw_image(encoding, rows, height=4):
    data = np.frombuffer(np.ascontiguousarray(rows), np.uint8)
    return make("sensor_msgs/Image", header(0), height, 6, encoding, 0, len(data) // len(rows), data)


def compressed(form, data):
    return make("sensor_msgs/CompressedImage", header(0), form, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("name", ["bag_yuyv", "bag_depth"])
def test_a_bag_of_everything(name):
    bag = CASES / "bag-undecodable-topic" / name
    np.testing.assert_allclose(open_source(bag).stream("/ndi/probe").array()[:, 0], np.arange(20) * 10)
    found = inspect(bag)
    assert [stream["kind"] for stream in found["streams"]].count("image") == 1


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        # BT.601 of that red is Y 90, U 96, V 200.
        ("yuv422_yuy2", np.tile(np.uint8([90, 96, 90, 200]), (4, 3))),
        ("yuv422", np.tile(np.uint8([96, 90, 200, 90]), (4, 3))),
        ("nv21", np.uint8([[90] * 6] * 4 + [[200, 96] * 3] * 2)),
        ("bayer_rggb8", np.tile(np.uint8([[200, 40], [40, 20]]), (2, 3))),
        ("bayer_grbg16", np.tile(np.uint16([[40, 200], [20, 40]]), (2, 3))),
        ("bgr16", RED[..., ::-1].astype(np.uint16)),
        ("8UC4", np.dstack([RED[..., ::-1], RED[..., 0]])),
    ],
)
def test_the_encodings_of_cameras(encoding, rows):
    np.testing.assert_allclose(image_of(raw_image(encoding, rows)), RED, atol=3)


def test_compressed_depth_is_inverse_depth_behind_a_header():
    png = cv2.imencode(".png", np.uint16([[0, 100, 300]]))[1].tobytes()
    message = compressed("32FC1; compressedDepth png", struct.pack("<iff", 0, 400, -100) + png)
    np.testing.assert_array_equal(image_of(message), [[np.nan, 2, 1]])


def test_what_cannot_be_decoded_is_counted_and_spoils_nothing(tmp_path):
    png = cv2.imencode(".png", RED)[1].tobytes()
    messages = [
        ("/tip", point(0.1)),
        ("/tip", "geometry_msgs/msg/PointStamped", b"\0\1\0\0x"),
        ("/tip", point(0.2)),
    ]
    messages += [("/h264", compressed("h264", b"\0\0\1")), ("/odd", raw_image("p010", RED))]
    messages += [("/late", compressed("png", data)) for data in (b"junk", png, b"", png)]
    messages += [("/torn", compressed("png", data)) for data in (png, png[:40])]
    bag = write_bag(tmp_path / "bag", messages)
    found = inspect(bag)
    notes = " ".join(found["notes"])
    for words in (
        "1 of the 3 messages of /tip",
        "h264, is not",
        "p010, is not",
        "2 of the 4",
        "/torn, message 2",
    ):
        assert words in notes
    assert found["messages"] == 11 and open_source(bag).stream("/tip").array()[:, 0].tolist() == [100, 200]
    np.testing.assert_array_equal(open_source(bag).stream("/late").array(), [RED[..., ::-1]] * 2)


def test_joints_go_by_name_in_any_order_and_from_two_publishers(tmp_path):
    def joints(time_s, **positions):
        fields = list(positions), np.array(list(positions.values()), float), np.empty(0), np.empty(0)
        return "/joint_states", make("sensor_msgs/JointState", header(time_s), *fields)

    messages = [joints(0, jaw=9), joints(0, yaw=1, pitch=2), joints(0.1, jaw=8), joints(0.1, pitch=4, yaw=3)]
    source = open_source(write_bag(tmp_path / "bag", messages))
    arm, jaw = source.stream("/joint_states"), source.stream("/joint_states/jaw")
    assert (arm.components, arm.array().tolist()) == (("yaw", "pitch"), [[1, 2], [3, 4]])
    assert jaw.array().tolist() == [[9], [8]]


def test_topics_on_different_clocks_last_as_long_as_the_recording(tmp_path):
    messages = [
        one for n in range(10) for one in (("/tip", point(n / 50)), ("/n", make("std_msgs/Int32", n)))
    ]
    found = inspect(write_bag(tmp_path / "bag", messages))
    assert found["duration_s"] == pytest.approx(0.19, abs=1e-5)
    assert "different clocks" in found["notes"][0]


@pytest.mark.parametrize("compression", [None, *rosbag1.Writer.CompressionFormat])
def test_a_ros_1_bag(trocar, tmp_path, compression):
    store, path = get_typestore(Stores.ROS1_NOETIC), tmp_path / "a.bag"
    writer, types = rosbag1.Writer(path), store.types
    if compression:
        writer.set_compression(compression)
    with writer:
        topic = writer.add_connection("/ndi/tip", "geometry_msgs/msg/PointStamped", typestore=store)
        for n in range(4):
            stamp = types["std_msgs/msg/Header"](n, types["builtin_interfaces/msg/Time"](7, n * 10**8), "")
            message = types[topic.msgtype](stamp, types["geometry_msgs/msg/Point"](n / 100, 0, 0))
            writer.write(topic, 8 * 10**9 + n, store.serialize_ros1(message, topic.msgtype))
    table = read_table(f"{path}:/ndi/tip")
    np.testing.assert_allclose(table.numbers(table.select("*_x"), "mm").ravel(), [0, 10, 20, 30])
    assert (inspect(path)["format"], inspect(path)["duration_s"]) == ("ROS 1 bag", pytest.approx(0.3))
    path.write_bytes(path.read_bytes()[:4300])
    assert "rosbag reindex" in trocar("inspect", path).err


@pytest.mark.parametrize(("name", "duration_s"), [("seconds", 0.08), ("ms", 0.08), ("frames", None)])
def test_a_slicer_sequences_index_keeps_its_unit(name, duration_s):
    found = inspect(CASES / "slicer-sequence-index" / f"{name}.seq.nrrd")
    assert found["duration_s"] == pytest.approx(duration_s)
    assert bool(found["notes"]) == (duration_s is None)


def test_a_sequence_that_slicer_5_13_wrote_in_milliseconds():
    assert open_source(CASES / "slicer-written" / "ms.seq.nrrd").streams[0].time_s == pytest.approx(
        [0, 0.04, 0.08]
    )


def test_a_nrrds_other_units(tmp_path):
    content = (CASES / "slicer-sequence-index" / "ms.seq.nrrd").read_bytes()
    (tmp_path / "a.nrrd").write_bytes(
        content.replace(b'units: "ms"', b'space units: "cm" "cm" "cm"\nunits: "%"')
    )
    found = inspect(tmp_path / "a.nrrd")
    assert (found["spacing_mm"], found["duration_s"]) == ((2, 2), None)


def test_a_second_configuration_adds_to_the_first(trocar, tmp_path):
    frames = np.arange(1, 25, dtype=np.uint8).reshape(1, 4, 6)
    sweep = write_mha(tmp_path / "a.mha", frames, ProbeToReference=[np.eye(4)])
    first, second = write_config(tmp_path / "plus.xml"), tmp_path / "probe.xml"
    calibrated = np.diag([0.5, 0.5, 0.5, 1])
    calibrated[0, 3] = 7
    write_transform(second, "ImageToProbe", calibrated, 0)
    volume = reconstruct(sweep, [first, second]).volume
    np.testing.assert_array_equal(volume.voxels, frames)
    assert volume.origin_mm.tolist() == [7, 0, 0]
    result = trocar(
        "scan", "reconstruct", sweep, "--config", first, "--config", second, "-o", tmp_path / "v.mha"
    )
    assert result.code == 0
    write_transform(second, "StylusTipToStylus", np.eye(4), 0)
    assert "0.5, 0.5" in trocar("inspect", sweep, "--config", first, "--config", second).out
    write_transform(second, "ProbeToImage", np.eye(4), 0)
    assert list(PlusConfig.load([first, second]).transforms) == ["ProbeToImage"]
