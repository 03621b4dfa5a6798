"""From the messages of one wired topic to reports, by the rig's settings."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind, Value
from trocar.formats.ros_depth import camera_numbers, cloud_mm, depth_mm, points_mm
from trocar.formats.ros_images import image_of
from trocar.formats.ros_messages import numbers_of, orientation_of, stamp_of
from trocar.geometry.rotations import pose_from
from trocar.links.ros2.controllers import controller_order
from trocar.links.ros2.idl import OPERATING_STATE
from trocar.links.ros2.messages import ARRAY, CAMERA_INFO, CLOUD, READ_AS, TRAJECTORY
from trocar.links.ros2.settings import Settings
from trocar.links.values import Report

_CRTK_QUERY = re.compile(r".*/(measured|setpoint|goal)_[cj]\w")
_MOST_WAITING = 8


class Reader:
    def __init__(self, name: str, topic: str, ports: Sequence[str], settings: Settings) -> None:
        """`ports` names the inputs that the topic feeds."""
        self._name, self._settings = name, settings
        self._frames = settings.frames_expected_of(name)
        self._needs_stamp = settings.clock != "arrival" and bool(_CRTK_QUERY.fullmatch(topic))
        self._is_commands = topic.endswith("/commands") or name in settings.send_as
        # An infrared picture may be 16UC1 too, and its camera may well be called depth_camera.
        self._is_depth = any("depth" in word.lower() for word in (*ports, *topic.split("/")[-2:]))
        self._joint_names: Sequence[str] = settings.joint_names
        self._has_found_joints = False

    def report(self, message: Any) -> Report | None:
        """None for a message that is about something else."""
        kind, stamp_s = READ_AS[message.__msgtype__], stamp_of(message)
        try:
            self._check_header(message, stamp_s)
            value = self._value(kind, message)
        except ValueError as error:
            return Report.invalid(self._name, fault=f"cannot be used: {error}")
        orientation = orientation_of(message) if kind is Kind.IMU else None
        return None if value is None else Report(self._name, kind, value, stamp_s, orientation=orientation)

    def _check_header(self, message: Any, stamp_s: float | None) -> None:
        header = getattr(message, "header", None)
        if header and stamp_s is None and self._needs_stamp:
            raise ValueError('its stamp is zero, which marks invalid data. If not, set clock = "arrival"')
        if self._frames and (frame := header.frame_id.strip("/") if header else "") not in self._frames:
            raise ValueError(
                f"its frame_id is {frame[:60]!r}, not {' or '.join(map(repr, self._frames))}. "
                "Publish it in that frame or, if the two are the same, add it to expected_frame"
            )

    def _value(self, kind: Kind | None, message: Any) -> Value | None:
        ros_type = message.__msgtype__
        if ros_type == CAMERA_INFO:
            return camera_numbers(message)
        if kind is Kind.IMAGE:
            return cloud_mm(message) if ros_type == CLOUD else self._image(message)
        if kind is Kind.TEXT:
            return str(message.state if ros_type == OPERATING_STATE else message.data)
        if ros_type == TRAJECTORY:
            return self._joints(message.joint_names, message.points[-1].positions if message.points else [])
        if kind is Kind.JOINTS:
            return self._joints(message.name, message.position)
        numbers = numbers_of(kind, message)
        if ros_type == ARRAY and self._is_commands and len(numbers) == len(self._settings.joint_names):
            return numbers[np.argsort(controller_order(self._settings))]
        if kind is Kind.WRENCH and self._settings.wrench_reversed:
            return -numbers
        return pose_from(numbers[:3], numbers[3:]) if kind is Kind.POSE else numbers

    def _image(self, message: Any) -> Value:
        image = image_of(message)
        if image.dtype.kind == "f" and image.ndim == 3:  # `image_of` took x, y, z for blue, green, red.
            return points_mm([image[..., axis] for axis in (2, 1, 0)])
        is_depth = image.dtype.kind == "f" or (self._is_depth and image.dtype == np.uint16)
        return depth_mm(image) if is_depth and image.ndim == 2 else image

    def _joints(self, names: Sequence[str], positions: Sequence[float]) -> Floats | None:
        found = dict(zip(names, positions, strict=False))
        if not self._settings.joint_names:
            if len(found) != len(positions) or not found:
                return np.array(positions, np.float64)
            if found.keys() != set(self._joint_names):
                self._joint_names = names
        elif self._has_found_joints and names and set(names).isdisjoint(self._joint_names):
            return None  # A gripper's, which shares the topic.
        elif not found.keys() >= set(self._joint_names):
            raise ValueError(f"its joints are {', '.join(found) or 'unnamed'}, not those in joint_names")
        self._has_found_joints = True
        return np.array([found[joint] for joint in self._joint_names])


class Decoder:
    """Reads what takes several ticks, such as a cloud, on a thread. NumPy and OpenCV let the loop run."""

    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[Report | None]] = deque()

    def add(self, reader: Reader, message: Any) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(self._thread.submit(reader.report, message))
        else:
            self._counters["dropped"] += 1

    def finished(self) -> Iterator[Report]:
        while self._waiting and self._waiting[0].done():
            if report := self._waiting.popleft().result():
                yield report

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
