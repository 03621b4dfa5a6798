"""tf, depth cameras, and who is heard by default."""

import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from links.benches import pose, reads, until
from links.ros_nodes import DOMAIN
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from trocar.core.samples import Kind, Sample
from trocar.formats.ros_depth import camera_numbers, cloud_mm
from trocar.links.ros2.frames import FrameTree


def transform(child, parent, matrix, stamp_s=0, sign=1):
    turn = dict(zip("xyzw", sign * Rotation.from_matrix(matrix[:3, :3]).as_quat(), strict=True))
    shift = dict(zip("xyz", matrix[:3, 3], strict=True))
    return Fields(
        header=Fields(frame_id=parent, stamp=Fields(sec=stamp_s, nanosec=0)),
        child_frame_id=child,
        transform=Fields(translation=Fields(**shift), rotation=Fields(**turn)),
    )


def about_z(degrees, x):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[0, 3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix(), x
    return matrix


def test_a_chain_goes_up_and_down_the_tree_at_the_time_of_its_oldest_transform():
    tree = FrameTree(["tool in /camera", "tool in moon"], problems := {})
    tree.add([transform("camera", "world", pose(1)), transform("base", "/world", pose(2))], is_static=True)
    tree.add([transform("wrist", "base", about_z(10, 1), 10), transform("tool", "wrist", pose(3), 11)], False)
    tree.add([transform("wrist", "base", about_z(30, 3), 12, sign=-1)], False)
    (report,) = tree.reports(0.0)
    assert report.stamp_s == 11
    assert_allclose(report.value, np.linalg.inv(pose(1)) @ pose(2) @ about_z(20, 2) @ pose(3), atol=1e-9)
    assert "does not join 'tool' to 'moon'. Its frames: base, camera, tool" in problems["tool in moon"]
    tree.add([transform("wrist", "base", pose(4), 13)], False)
    assert list(tree.reports(1.0)) == []  # The tool has fallen silent.


def test_a_static_pose_is_repeated_and_a_loop_of_frames_does_no_harm():
    tree = FrameTree(["a in b", "a in c"], {})
    tree.add([transform("a", "b", pose()), transform("b", "a", np.linalg.inv(pose()))], is_static=True)
    assert [len(list(tree.reports(now))) for now in (0.0, 0.01, 0.1)] == [1, 0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_a_cloud_of_any_layout_gives_its_points(seed):
    random = np.random.default_rng(seed)
    (height, width), (gap, tail) = random.integers(1, 5, 2).tolist(), random.integers(0, 6, 2).tolist()
    order, (code, datatype) = "<>"[seed % 2], [("f4", 7), ("f8", 8)][seed // 2 % 2]
    layout = np.dtype(
        [("gap", "u1", gap), *((axis, order + code) for axis in random.permutation(list("xyz")))]
    )
    metres, points = random.normal(size=(height, width, 3)), np.zeros((height, width), layout)
    points["x"], points["y"], points["z"] = np.moveaxis(metres, 2, 0)
    cloud = Fields(
        fields=[Fields(name=axis, offset=layout.fields[axis][1], datatype=datatype) for axis in "xyz"],
        data=b"".join(row.tobytes() + bytes(tail) for row in points),
        height=height,
        width=width,
        point_step=layout.itemsize,
        row_step=width * layout.itemsize + tail,
        is_bigendian=order == ">",
    )
    found = cloud_mm(cloud)
    assert found.dtype == np.float32
    assert_allclose(found, 1e3 * (metres if height > 1 else metres.reshape(-1, 1, 3)), rtol=1e-6)
    cloud.data = cloud.data[: -tail - 1]
    with pytest.raises(ValueError, match="are no"):
        cloud_mm(cloud)


def test_a_camera_that_crops_and_bins_is_described_in_the_pixels_that_it_sends():
    info = Fields(
        k=[500, 0, 320, 0, 500, 240, 0, 0, 1], p=[0] * 12, d=[], distortion_model="", width=640, height=480
    )
    vars(info).update(binning_x=2, binning_y=2, roi=Fields(x_offset=100, y_offset=40, width=400, height=300))
    assert camera_numbers(info)[:7].tolist() == [250, 250, 110, 100, 200, 150, 0]
    info.distortion_model = "equidistant"
    with pytest.raises(ValueError, match="not supported"):
        camera_numbers(info)


@pytest.mark.parametrize("shape", [(2, 4), (2, 4, 3)])
def test_a_phantom_sends_depths_and_points_whole(opened, shape):
    pytest.importorskip("cyclonedds")
    wire, value = reads("surface", Kind.IMAGE), np.arange(1, 1 + np.prod(shape), dtype="f4").reshape(shape)
    value[0, 0] = np.nan
    common = {"domain": DOMAIN, "namespace": f"camera_{time.time_ns()}"}
    camera, link = opened("ros2", writes=[wire], as_device=True, **common), opened("ros2", [wire], **common)
    found = until(
        lambda: camera.send(now := time.monotonic(), [Sample("surface", now, value)]) or link.read(now)
    )
    assert found[0].value.dtype == np.float32
    assert_allclose(found[0].value, value, rtol=1e-6)


def test_cyclone_nodes_of_this_computer_are_heard_and_nothing_leaves_it():
    pytest.importorskip("cyclonedds")
    alone = ["unshare", "--map-root-user", "--net"]
    if subprocess.run(
        " ".join([*alone, "ip link add type veth"]), shell=True, capture_output=True
    ).returncode:
        pytest.skip("needs network namespaces, and iproute2")
    command = [*alone, sys.executable, Path(__file__).with_name("two_computers.py"), "{}"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    tip = found["heard"].pop("tip")
    assert_allclose(
        tip, [[-0.28, 0.96, 0, -228], [-0.96, -0.28, 0, -96], [0, 0, 1, 300], [0, 0, 0, 1]], atol=1e-9
    )
    assert found["heard"] == {
        **{f"{name}/hello": name for name in ("humble", "jazzy")},
        **{f"{name}/echo": "from trocar" for name in ("humble", "jazzy")},
    }
    assert found["packets"]["own"] == 0 < found["packets"]["others"]
