import shutil

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from sweeps import pose, write_config

from trocar.core.samples import Kind
from trocar.formats.inspection import inspect
from trocar.formats.ros_messages import measurements
from trocar.formats.sources import open_source
from trocar.formats.tables import read_table
from trocar.procedures.scan import reconstruct

STORE = get_typestore(Stores.LATEST)
FRAMES = np.random.default_rng(0).integers(1, 255, (4, 3, 5), dtype=np.uint8)


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def header(time_s, frame="tracker"):
    return make("std_msgs/Header", make("builtin_interfaces/Time", 100, round(time_s * 1e9)), frame)


def write_bag(path, storage=StoragePlugin.MCAP, compression=None):
    """Images at 10 Hz with padded rows, between poses of a probe that moves 5 mm a second."""
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    messages = []
    for index, frame in enumerate(FRAMES):
        rows = np.pad(frame, ((0, 0), (0, 3))).ravel()
        messages.append(
            ("/us", make("sensor_msgs/Image", header(0.05 + index / 10), 3, 5, "mono8", 0, 8, rows))
        )
    for time_s in np.arange(5) / 10:
        shift, turn = (0.01, 0.0, 0.005 * time_s), make("geometry_msgs/Quaternion", 0.0, 0.0, 0.6, 0.8)
        place = make("geometry_msgs/Pose", make("geometry_msgs/Point", *shift), turn)
        messages.append(("/ndi/probe", make("geometry_msgs/PoseStamped", header(time_s), place)))
        moved = make(
            "geometry_msgs/Transform",
            make("geometry_msgs/Vector3", *shift),
            make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0),
        )
        stamped = make("geometry_msgs/TransformStamped", header(time_s), "probe", moved)
        messages.append(("/tf", make("tf2_msgs/TFMessage", [stamped])))
    with writer:
        types = {topic: message.__msgtype__ for topic, message in messages}
        topics = {topic: writer.add_connection(topic, name, typestore=STORE) for topic, name in types.items()}
        for arrival, (topic, message) in enumerate(messages):
            writer.write(topics[topic], arrival + 1, STORE.serialize_cdr(message, types[topic]))
    return path


@pytest.mark.parametrize("storage", list(StoragePlugin))
@pytest.mark.parametrize("compression", [None, CompressionMode.FILE, CompressionMode.MESSAGE])
def test_images_and_poses_in_millimetres_on_their_own_stamps(tmp_path, storage, compression):
    source = open_source(write_bag(tmp_path / "bag", storage, compression))
    np.testing.assert_array_equal(source.stream("/us").array(), FRAMES)
    probe = source.stream("ndi/probe")
    np.testing.assert_allclose(probe.array()[4], pose((10, 0, 2), (0, 0, 2 * np.arcsin(0.6))), atol=1e-9)
    assert (source.frames, probe.time_s[1]) == (4, pytest.approx(100.1))


def test_a_bag_is_a_table_and_a_sweep(tmp_path):
    bag, config = write_bag(tmp_path / "bag"), write_config(tmp_path / "plus.xml")
    table = read_table(f"{bag}:/ndi/probe")
    np.testing.assert_allclose(table.numbers(table.select("*_z"), "mm").ravel(), [0, 0.5, 1, 1.5, 2])
    volume = reconstruct(bag, config, reference_frame="Tracker").volume
    np.testing.assert_array_equal(volume.voxels, FRAMES)
    np.testing.assert_allclose(volume.origin_mm, [10, 0, 0.25])
    turned = reconstruct(bag, config, reference_frame="Tracker", poses={"ProbeToTracker": "/ndi/probe"})
    assert turned.volume.voxels.shape == (4, 5, 4)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_real_bags(data, tmp_path, trocar, storage):
    bags = data / "recordings" / "ros2_bags"
    talker = inspect(bags / f"talker_{storage}")
    assert (talker["frames"], round(talker["duration_s"], 3)) == (20, 4.531)
    assert open_source(bags / f"talker_{storage}").stream("/topic").values()[0] == "Hello, world! 0"
    split = inspect(bags / f"wbag_{storage}")
    assert (split["frames"], len(split["topics"])) == (6074, 8)

    copy = shutil.copytree(bags / f"wbag_{storage}", tmp_path / "bag", copy_function=shutil.copyfile)
    metadata, part = copy / "metadata.yaml", next(copy.glob("wbag_2.*"))
    metadata.write_text(metadata.read_text().replace("6074", "6075"))
    assert "metadata.yaml counts 6075" in trocar("inspect", copy).err
    whole = part.read_bytes()
    for end in (0, 20, len(whole) // 2):
        part.write_bytes(whole[:end])
        assert "truncated" in trocar("inspect", copy).err


def test_what_an_imu_does_not_measure_is_missing_and_not_zero():
    nothing, absent = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.full(9, -1.0)
    turn = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.6, 0.8)
    message = make("sensor_msgs/Imu", header(0), turn, np.zeros(9), nothing, absent, nothing, absent)
    raw, orientation = measurements("/imu", Kind.IMU, message)
    assert np.isnan(raw.value).all()
    assert orientation.value.tolist() == [0.8, 0, 0, 0.6]
