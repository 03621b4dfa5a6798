"""A rig's link against the same settings played as the device, over real sockets and terminals."""

import os
import time

import numpy as np
import pytest
from links.benches import VALUES, assert_same, collect, connect, reads, until, writes

from trocar.core.errors import InputError
from trocar.core.ports import OFF, ON
from trocar.core.samples import Kind, Sample
from trocar.links import link_settings, link_types

ODD_UNITS = {
    "length_unit": "cm",
    "angle_unit": "deg",
    "acceleration_unit": "g",
    "quaternion_order": "xyzw",
    "prismatic_joints": [3],
}
SETTINGS = {
    "igtl": {},
    "igtl version 2": {"header_version": 2, "coordinates": "lps", **ODD_UNITS},
    "serial": {},
    "serial in other units": ODD_UNITS,
    "ros2": {"domain": 77, "prismatic_joints": [3]},
}


@pytest.fixture(params=SETTINGS)
def ends(request, opened, tmp_path):
    link_type, settings = request.param.split()[0], dict(SETTINGS[request.param])
    if link_type == "ros2":
        pytest.importorskip("cyclonedds")
        settings["namespace"] = f"test_{os.getpid()}"
    else:
        settings["port"] = 0 if link_type == "igtl" else str(tmp_path / "port")

    def open_both(inputs=(), outputs=()):
        device = opened(link_type, outputs, inputs, as_device=True, **settings)
        if link_type == "igtl":
            settings["port"] = device.endpoint.port
        rig = opened(link_type, inputs, outputs, **settings)
        connect(device, rig)
        return device, rig

    open_both.type = link_type
    open_both.kinds = [kind for kind in Kind if (link_type, kind) != ("serial", Kind.IMAGE)]
    return open_both


def repeat_until_heard(send, listener, names):
    """DDS matches topics one by one, so what is sent early can be missed."""
    heard = {}

    def attempt():
        send(time.monotonic())
        heard.update({sample.stream: sample for sample in listener.read(time.monotonic())})
        return heard.keys() >= set(names)

    until(attempt)
    return heard


def test_every_kind_crosses_in_both_directions(ends):
    device, rig = ends(
        [reads(f"in_{kind}", kind) for kind in ends.kinds],
        [writes(f"out_{kind}", kind) for kind in ends.kinds],
    )
    inputs = {f"in_{kind}": VALUES[kind] for kind in ends.kinds}
    outputs = {f"out_{kind}": VALUES[kind] for kind in ends.kinds}

    def measure(now):
        device.send(now, [Sample(name, now, value) for name, value in inputs.items()])

    for expected, send, listener in (
        (inputs, measure, rig),
        (outputs, lambda now: rig.write(now, outputs), device),
    ):
        for name, sample in repeat_until_heard(send, listener, expected).items():
            assert sample.valid, listener.status()
            assert_same(sample.value, expected[name])
    assert rig.status().problem == ""


def test_joined_and_picked_streams_cross(ends):
    device, rig = ends(
        [reads("skin", Kind.SIGNAL, "A", "B", size=6), reads("imu", Kind.IMU, "board[4-6]", "board[1-3]")]
    )
    values = {"skin": np.arange(1.0, 7.0), "imu": VALUES[Kind.IMU]}
    heard = repeat_until_heard(
        lambda now: device.send(now, [Sample(name, now, value) for name, value in values.items()]),
        rig,
        values,
    )
    for name, value in values.items():
        assert_same(heard[name].value, value)


def test_the_last_safe_command_arrives_though_it_shares_its_tick_and_the_link_closes(ends):
    device, rig = ends(outputs=[writes("permit", Kind.SWITCH, safe=OFF)])
    repeat_until_heard(lambda now: rig.write(now, {"permit": ON}), device, ["permit"])
    now = time.monotonic() + 1
    rig.write(now, {"permit": ON})
    rig.write(now, {"permit": OFF})
    rig.close()
    until(lambda: any(sample.valid and sample.value[0] == 0 for sample in device.read(time.monotonic())))


def test_no_value_is_never_sent_as_one(ends):
    device, rig = ends(outputs=[writes("target", Kind.POINT), writes("beat", Kind.SWITCH)])
    heard = repeat_until_heard(lambda now: rig.write(now, {"target": None, "beat": ON}), device, ["beat"])
    assert ("target" not in heard) if ends.type == "ros2" else (not heard["target"].valid)


def test_stamps_keep_their_spacing(ends):
    device, rig = ends([reads("tip", Kind.POINT)])
    repeat_until_heard(lambda now: device.send(now, [Sample("tip", now, np.ones(3))]), rig, ["tip"])
    start = time.monotonic()
    device.send(start, [Sample("tip", start + step, np.full(3, 7.0)) for step in (0.01, 0.02, 0.04)])
    found = collect(lambda: [each for each in rig.read(start + 1000) if each.value[0] > 6], 3)
    np.testing.assert_allclose(np.diff([sample.time_s for sample in found]), [0.01, 0.02], atol=1e-5)


def test_settings_are_checked_by_type():
    assert {"igtl", "ros2", "serial", "video"} <= set(link_types())
    with pytest.raises(InputError, match="Did you mean 'igtl'"):
        link_settings("igt", {})
    with pytest.raises(InputError, match="Did you mean 'baud'"):
        link_settings("serial", {"port": "x", "bauds": 9600})
    with pytest.raises(InputError, match="unit of angle, but length"):
        link_settings("igtl", {"length_unit": "deg"})
