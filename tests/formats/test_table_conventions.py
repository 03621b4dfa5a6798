"""The same measurements under other names, units, clocks and flags give the same numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trocar.core.errors import InputError
from trocar.core.units import unit_named
from trocar.formats.tables import read_streams, read_table, write_table
from trocar.formats.tables.names import groups, headings
from trocar.formats.tables.signals import signal_names

ROWS = 40
TIME_S = np.arange(ROWS) / 20
POINTS_MM = np.column_stack([np.sin(TIME_S) * 8 + 20, np.cos(TIME_S) * 4 - 30, TIME_S + 50]).round(3)
X, Y, Z = POINTS_MM.T
COUNT = np.arange(ROWS)
LOST = (COUNT >= 10) & (COUNT < 20)


@pytest.fixture
def table_of(tmp_path):
    def read(header, *columns, separator=","):
        rows = zip(*(np.broadcast_to(column, ROWS) for column in columns), strict=True)
        text = header + "".join(separator.join(map(str, row)) + "\n" for row in rows)
        (tmp_path / "log.csv").write_text(text)
        return read_table(tmp_path / "log.csv")

    return read


def only_position_mm(table):
    (names,) = table.vectors("length")
    return table.numbers(names, "mm")


@pytest.mark.parametrize(
    ("unit", "spellings"),
    {
        "um": "µm|μm|Micrometres|microns",
        "ms": "milliSec|msec|millis|milli-seconds",
        "ns": "nanosec|nsecs|Nanoseconds",
        "h": "hr|Hours",
        "m/s2": "m/s^2|m/s²|m s-2|m/s/s|m_s2",
        "deg/s": "°/s|deg/sec|dps|degrees per second",
        None: "V|px|mean|x|sample|time",
    }.items(),
)
def test_spellings(unit, spellings):
    assert {unit_named(spelt) for spelt in spellings.split("|")} == {unit}


@given(
    form=st.sampled_from(
        ["{q}{c}", "{q}_{c}", "{q}.{c}", "{q} {C}", "field.pose.{q}.{c}", "/a/{q}/{c}", "{q}({c})"]
    ),
    unit=st.sampled_from(["_cm", " (cm)", "[Centimeters]", "/cm", " in cm"]),
    order=st.permutations(range(7)),
)
def test_components_in_any_order_and_spelling(form, unit, order):
    position = [form.format(q="pos", c=axis, C=axis.upper()) + unit for axis in "xyz"]
    quaternion = [form.format(q="rot", c=axis, C=axis.upper()) for axis in "wxyz"]
    parsed = headings([[*position, *quaternion][index] for index in order])
    assert {group.kind: group.ordered() for group in groups(parsed)} == {
        "length": position,
        "quaternion": quaternion,
    }
    assert [parsed[name].unit for name in position + quaternion] == ["cm"] * 3 + [None] * 4


def test_a_letter_is_a_unit_only_where_it_is_no_component():
    parsed = headings(["laser_W", "c_r", "c_g", "c_b", "acc_x_g", "mark_l", "mark_m", "mark_r", "depth_min"])
    assert [found.unit for found in parsed.values()] == ["w", None, None, None, "g", *[None] * 4]


@pytest.mark.parametrize(
    "header",
    [
        "t,pos_cm_x,pos_cm_y,pos_cm_z",
        "t,Position (cm) X,Position (cm) Y,Position (cm) Z",
        't,"x (RAS, cm)","y (RAS, cm)","z (RAS, cm)"',
        "t,x,y,z\nUnits,cm,cm,cm",
        "t,x,y,z\n[s],[Centimeters],[Centimeters],[Centimeters]",
        "t,x,y,z\n# s,cm,cm,cm",
        "s,cm,cm,cm\nt,x,y,z",
        "Units,cm\nt,x,y,z",
        "# units: s, cm\nt,x,y,z",
        "t,x,y,z\n# Length unit = centimetre",
        "All positions are in cm.\n\nt,x,y,z",
        "Tip position (cm)\nt,x,y,z",
        "# x, y, z in centimetres\nt,x,y,z",
        "# units: position in cm, time in s\nt,x,y,z",
        "# probe=2 units=cm\nt,x,y,z",
        "Start position (m),0.3\nUnits [cm]\nt,x,y,z",
        "t,x\uff08cm\uff09,y\uff08cm\uff09,z\uff08cm\uff09",
        "Units: mm\nt,x_cm,y_cm,z_cm",
    ],
)
def test_a_unit_is_honoured_wherever_it_is_stated(table_of, header):
    table = table_of(header + "\n", TIME_S, *POINTS_MM.T / 10)
    np.testing.assert_allclose(only_position_mm(table), POINTS_MM)
    np.testing.assert_allclose(table.time_s(), TIME_S)


@pytest.mark.parametrize(
    ("header", "named"),
    [
        ("t,x (furlongs),y (furlongs),z (furlongs)", "furlongs"),
        ("t,x_px,y_px,z_px", "px"),
        ("t,x_in,y_in,z_in", "'in'"),
        ("t,x,y,z\ns,V,V,V", "'V'"),
        ("Length Units,Cubits\nt,x,y,z", "cubits"),
        ("Units: m\nUnits: mm\nt,x,y,z", "m or mm"),
        ("Coordinates in pixels\nt,x,y,z", "pixels"),
        ("Time (ticks),x,y,z", "ticks"),
    ],
)
def test_a_unit_that_cannot_be_used_is_refused_by_name(table_of, header, named):
    with pytest.raises(InputError, match=named):
        table = table_of(header + "\n", TIME_S, X, Y, Z)
        table.time_s(), only_position_mm(table)


def test_repeated_names_keep_their_unit_and_take_the_label_above(table_of):
    repeated = table_of("t" + ",X (cm),Y (cm),Z (cm)" * 2 + "\n", TIME_S, 1, 2, 3, *POINTS_MM.T / 10)
    np.testing.assert_allclose(repeated.numbers(repeated.vectors("length")[1], "mm"), POINTS_MM)
    stacked = table_of(",Skin,,,Liver,,\nt,x,y,z,x,y,z\n", TIME_S, 1, 2, 3, X, Y, Z)
    np.testing.assert_allclose(stacked.numbers(stacked.select("liver*")), POINTS_MM)


CLOCKS = {
    "header.stamp.secs,header.stamp.nsecs": [1_700_000_000 + COUNT // 20, COUNT % 20 * 50_000_000],
    "nanosec,sec": [COUNT % 20 * 50_000_000, COUNT // 20],
    "tv_sec,tv_usec": [COUNT // 20, COUNT % 20 * 50_000],
    "time_s,time_ms": [TIME_S, COUNT * 50],
    "Frame,HostTimestamp (ms)": [COUNT, COUNT * 50],
    "Time (ms since boot)": [COUNT * 50],
    "Sampled at 20 Hz\nFrame": [COUNT],
    "time_us": [[f"{10**7 + row * 50_000:,}".replace(",", "\u00a0") for row in COUNT]],
    "micros": [COUNT * 50_000],
    "Time unit: ms\ntime": [COUNT * 50],
    "Sampling rate: 100 Hz\ntime_s": [TIME_S],
    "# Sample rate (Hz) = 20\nFrame": [COUNT + 7],
    "Heart rate,72\nFREQUENCY,20\nFrame": [COUNT],
    "Sampling interval: 50 ms\nFrame": [COUNT],
    "// Update Rate: 20.0Hz\nPacketCounter,SampleTimeFine": [(COUNT + 65_530) % 2**16, ""],
    "PacketCounter,SampleTimeFine": [COUNT, (COUNT * 500 + 2**32 - 2000) % 2**32],
    "%time,field.header.seq,field.header.stamp": [10**18 + COUNT**2 * 10**6, COUNT, COUNT * 50_000_000],
    "%time,field.header.stamp": [COUNT * 50_000_000, 0],
}


@pytest.mark.parametrize("header", CLOCKS)
def test_clocks(table_of, header):
    table = table_of(header + ",belt\n", *CLOCKS[header], X)
    np.testing.assert_allclose(table.time_s() - table.time_s()[0], TIME_S, atol=1e-6)
    assert signal_names(table) == ["belt"]


def test_a_lost_row_leaves_a_gap_in_times_from_a_rate(table_of):
    frames = COUNT + 3 * (COUNT > 5)
    np.testing.assert_allclose(table_of("Frame rate,20\nframe,belt\n", frames, X).time_s(), frames / 20)


@pytest.mark.parametrize("frames", [["base"], [""], ["base", "tool"]])
def test_ros2_topic_echo(table_of, frames):
    stamps = 1_700_000_000 + COUNT // 20, COUNT % 20 * 50_000_000
    table = table_of("", *stamps, *frames, *POINTS_MM.T / 1000, 0.6, 0.0, 0.0, 0.8)
    np.testing.assert_allclose(only_position_mm(table), POINTS_MM)
    np.testing.assert_allclose(np.diff(table.time_s()), 0.05, atol=1e-6)
    assert table.numbers(*table.vectors("quaternion"))[0].tolist() == [0.8, 0.6, 0, 0]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("sec,CH1,CH40,\n,40 samples,40 samples\n", [TIME_S]),
        ("CH1,CH40,\n40,40,\n", []),
        ("", [TIME_S]),
        ("", []),
    ],
)
def test_biopac_with_or_without_its_time_and_header(table_of, header, columns):
    table = table_of(
        f"a.acq\n50 msec/sample\n2 channels\nRSP, chest\nVolts\nLiver\ncm\n{header}", *columns, Y, X / 10
    )
    np.testing.assert_allclose(table.numbers(table.select("liver"), "mm").ravel(), X)
    np.testing.assert_allclose(table.time_s(), TIME_S)


def test_vicon_sections_share_a_clock(tmp_path):
    devices = "".join(f"{101 + row // 2},{row % 2},{row}\n" for row in range(6))
    markers = "101,0,1,2,3\n102,0,,,\n103,0,1,2,3\n"
    (tmp_path / "trial.csv").write_text(
        f"Devices\n200\n,,Belt\nFrame,Sub Frame,Out\n,,V\n{devices}\n"
        f"Trajectories\n100\n,,S:Skin,,\nFrame,Sub Frame,X,Y,Z\n,,m,m,m\n{markers}"
    )
    devices, markers = read_streams(tmp_path / "trial.csv").values()
    assert devices.time_s()[::2].tolist() == markers.time_s().tolist() == [1, 1.01, 1.02]
    assert only_position_mm(markers)[0].tolist() == [1000, 2000, 3000] and markers.place(0) == "line 18"


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("status", "OK", "MISSING"),
        ("State", "Enabled", "Out of Volume"),
        ("ProbeToTrackerTransformStatus", "OK", "INVALID"),
        ("tracking_state", "Tracked", "NotTracked"),
        ("status", "OK", "E17"),
        ("status", 0, 2),
        ("status", 1, 0),
        ("valid", 1, 0),
        ("isTracked", True, False),
        ("Visible", "yes", "no"),
        ("occluded", 0, 1),
    ],
)
def test_flagged_poses_are_missing_and_counted(table_of, name, good, bad):
    held_mm = np.where(LOST[:, None], POINTS_MM[9], POINTS_MM)
    table = table_of(f"t,belt,x,y,z,{name}\n", TIME_S, Y, *held_mm.T, np.where(LOST, bad, good))
    np.testing.assert_array_equal(only_position_mm(table), np.where(LOST[:, None], np.nan, POINTS_MM))
    assert np.isfinite(table.numbers(["belt"])).all() and "10 row" in table.notes[0]


@pytest.mark.parametrize("names", ["a_x,a_y,a_z,a_valid,b_x,b_y,b_z,b_valid", "x,y,z,valid,x,y,z,valid"])
def test_each_tool_has_its_own_flag(table_of, names):
    table = table_of(f"t,{names}\n", TIME_S, X, Y, Z, ~LOST, X, Y, Z, COUNT > 2)
    assert np.isnan(table.numbers(table.select("2-4,6-8"))).sum(axis=0).tolist() == [10] * 3 + [3] * 3


def test_flags_that_say_nothing_of_the_pose_empty_nothing(table_of):
    table = table_of("t,x,y,z,utc_valid,state,status\n", TIME_S, X, Y, Z, 0, COUNT // 9, LOST * 4)
    np.testing.assert_array_equal(only_position_mm(table), POINTS_MM)
    assert len(table.notes) == 1 and "not known" in table.notes[0]


@pytest.mark.parametrize(("scale", "message"), [(1e-3, "too little"), (1e3, "too much")])
@pytest.mark.parametrize("command", ["fit", "track"])
def test_a_target_that_cannot_be_in_millimetres(trocar, tmp_path, command, scale, message):
    belt = np.sin(np.arange(600) / 7)
    write_table(tmp_path / "a.csv", {"time_s": np.arange(600) / 10, "belt": belt, "z": 20 * belt * scale})
    result = trocar("breathing", command, tmp_path / "a.csv", "-o", tmp_path / "out")
    assert result.code == 2 and message in result.err and "z_m" in result.err


@pytest.mark.parametrize(
    ("header", "scales", "remedy"),
    [("exposure_s,depth", (1, 1e-3), "depth_m"), ("exposure,depth_mm", (1e3, 1), "exposure_ms")],
)
def test_cuts_that_cannot_be_in_our_units(trocar, table_of, tmp_path, header, scales, remedy):
    table = table_of(header + "\n", (1 + TIME_S) * scales[0], (1 + TIME_S) * 0.3 * scales[1])
    result = trocar("laser", "fit", table.path, "-o", tmp_path / "out")
    assert result.code == 2 and remedy in result.err


@pytest.mark.parametrize(("scale", "message"), [(1e-3, "smaller"), (1e3, "larger"), (1, "")])
def test_a_surrogate_in_another_unit_than_its_calibration(trocar, tmp_path, scale, message):
    time_s, belt = np.arange(600) / 10, np.sin(np.arange(600) / 7)
    write_table(tmp_path / "a.csv", {"time_s": time_s, "skin": 100 + 5 * belt, "z_mm": 9 * belt})
    held = 1e-3 if scale == 1 else 5  # A held breath is no change of unit.
    write_table(later := tmp_path / "b.csv", {"time_s": time_s, "skin": (100 + held * belt) * scale})
    assert trocar("breathing", "fit", tmp_path / "a.csv", "-o", fitted := tmp_path / "a.json").code == 0
    result = trocar("breathing", "track", later, "--calibration", fitted, "-o", tmp_path / "out.csv")
    assert result.code == (2 if message else 0) and message in result.err
