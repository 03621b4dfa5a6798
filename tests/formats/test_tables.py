import datetime

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from trocar.core.errors import InputError
from trocar.formats.tables import read_streams, read_table, table_file, write_table

CLEAN = "t_s,x_mm,y_mm\n0.1,1.5,-2.25\n0.2,,3.5\n0.3,1250.5,4.75\n"
VALUES = [[0.1, 1.5, -2.25], [0.2, np.nan, 3.5], [0.3, 1250.5, 4.75]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",,", ",NaN,").replace(",", "   "),
    "decimal commas": SEMICOLONS,
    "decimal commas and spaces": SEMICOLONS.replace(";;", ";nan;").replace(";", " "),
    "grouped digits": SEMICOLONS.replace("1250", "1.250"),
    "quoted commas": "".join('"' + line.replace(";", '","') + '"\n' for line in SEMICOLONS.split()),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": ("Prüfung 5 µm\n" + CLEAN).encode("cp1252"),
    "titles": "Liver study, day 2\nRate,10\n\n" + CLEAN,
    "padded title": "Liver study,,\n,,\n" + CLEAN + ",,\n",
    "empty rows": CLEAN.replace("\n", "\n\n  \n"),
    "comments": "# logger 1.2\n" + CLEAN.replace("0.2,", "# paused, briefly\n0.2,"),
    "commented header": "# " + CLEAN.replace(",,", ",nan,").replace(",", " "),
    "repeated header": CLEAN.replace("0.3,", "t_s,x_mm,y_mm\n0.3,"),
    "footer": CLEAN + "Total,1252,6\nExported by the logger\n",
    "trailing commas": CLEAN.replace("\n", ", \n"),
    "upper case": CLEAN.upper(),
    "other units": "T [ms],X (cm),y/m\n100,0.15,-0.00225\n200,n/a,0.0035\n300,125.05,0.00475\n",
    "row of units": "t,x,y\nms,cm,-\n100,0.15,\u22122.25\n200,,3.5\n300,125.05,4.75\n",
    "units in cells": "t,x,y\n0.1,0.15 cm,(2.25)\n0.2,,3.5\n0.3,125.05 cm,4.75\n",
    "cut-off row": CLEAN + "0.4,2",
    "cut-off exponent": CLEAN + "0.4,2.5,1.2e-",
    "power lost": CLEAN + "\0" * 40,
}


@pytest.fixture
def table_of(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name)

    return read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(table_of, spelling):
    table = table_of(SPELLINGS[spelling])
    found = np.column_stack([table.time_s(), table.numbers(table.select("x_mm,y_mm"), "mm")])
    np.testing.assert_allclose(found, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("t,x\n", "no rows"),
        ("x,p,mode,tissue,d\nabout 1,2,CW,muscle,0.3\n1,2,CW,fat,0.3\n2,2,CW,fat,0.4\n", "line 2: 'about 1'"),
        ("t,x\n1,2\n\n3,oops\n4,5\n", "line 4: 'oops' in column 'x' is not a number"),
        ('t,x,note\n1,2,"two\nlines"\n3,oops,\n4,5,\n', "line 4: 'oops'"),
        ('t,x\n1,"1,234"\n2,"5,678"\n', "line 2: '1,234' in column 'x' is ambiguous"),
        ("t;x\n0,5;1.234\n1,5;2.345\n", "ambiguous"),
        ("t,x\n0,1,2,5\n0,2,2,6\n", "line 2: this row has more cells"),
        ("t,x\n1,2\n3,4\n5,6,,7\n8,9\n", "line 4: this row has more cells"),
        ("t x y\n1 2 3\n4 5\n6 7 8\n", "line 3: this row has too few cells"),
        ("t,x_deg\n1,2\n", "column 'x_deg': deg is a unit of angle"),
        ("t,y\n1,2\n", "no column 'x'. Choose from: t, y"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x81", "not a table"),
        ("1," * 60_000, "100,000 characters"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_unclear_is_refused_with_its_place(table_of, content, message):
    with pytest.raises(InputError, match=message):
        table = table_of(content)
        table.numbers(table.select("x"), "mm")


def test_a_file_cut_anywhere_never_gives_a_wrong_number(table_of):
    rows = np.random.default_rng(0).normal(scale=30, size=(40, 3)).round(3)
    text = "a,b,c\n" + "".join(",".join(f"{value:.3f}" for value in row) + "\n" for row in rows)
    for end in range(len(text) - 45, len(text) + 1):
        table = table_of(text[:end])
        np.testing.assert_array_equal(table.numbers(table.names), rows[: len(table)])
        assert len(table) >= text[:end].count("\n") - 1


def test_a_typed_table_keeps_its_last_row(table_of):
    table = table_of("name,depth,tissue\n#1,1.25,agar\n#2,0.75,agar\n#3,2")
    assert len(table) == 2 and "cut off" in table.notes[0]
    assert table_of("name,depth,tissue\n#1,1.25,agar\n#2,0.75,agar\n#3,2\n").text("tissue")[2] == ""
    assert table_of("power,depth\n1,1.25\n2,0.75\n3,2").numbers(["depth"])[2] == 2


def test_columns_by_name_pattern_and_number(table_of):
    table = table_of(",Time (s),cmd_a,cmd_b,Tip X (cm),flag\n0,0.5,1,2,3,true\n1,0.6,1,2,3,False\n")
    assert table.select("CMD_*, 2,tip_x_mm") == ["cmd_a", "cmd_b", "Time (s)", "Tip X (cm)"]
    assert table.select("3-4") == ["cmd_a", "cmd_b"]
    assert (table.time_name, table.find("tipx"), table.unit("Tip X (cm)")) == ("Time (s)", "Tip X (cm)", "cm")
    assert table.output_name("Tip X (cm)", "mm") == "Tip X_mm"
    assert table.numbers(["flag"]).ravel().tolist() == [1, 0]


def test_without_a_header_columns_go_by_number(table_of):
    table = table_of("Recorded on the bench\n0 5\n0.2 6\n0.4 7\n")
    assert (table.names, table.time_name, table.has_header, len(table)) == (["1", "2"], "1", False, 3)
    assert table_of("0,1\n1,2\n2,3\n").names == ["1", "2"]
    assert table_of("x\n0,5\n1,25\n").numbers(["x"]).ravel().tolist() == [0.5, 1.25]


@pytest.mark.parametrize(
    "stamps",
    [
        ("2024-04-30 23:59:59.5", "2024-05-01 00:00:01"),
        ("2024-04-30T23:59:59.5Z", "2024-05-01T02:00:01+02:00"),
        ("30.04.2024 23:59:59,5", "01.05.2024 00:00:01"),
        ("4/30/24 11:59:59.5 PM", "5/1/24 12:00:01 AM"),
        ("04/05/2024 23:59:59.5", "04/06/2024 00:00:01"),
        ("30-Apr-2024 23:59:59.5", "01-May-2024 00:00:01"),
        ("23:59:59.5", "00:00:01"),
        ("1714521599500", "1714521601000"),
        ("1714521599500000000", "1714521601000000000"),
        ("1714521599.5", "1714521601"),
        ("45412.99999421296", "45413.00001157408"),
    ],
)
def test_times_in_any_spelling(table_of, stamps):
    time_s = table_of("time;x\n{};1\n{};2\n".format(*stamps)).time_s()
    assert time_s[1] - time_s[0] == pytest.approx(1.5, abs=1e-4)


def test_whole_numbers_with_no_unit_are_milliseconds_only_where_seconds_make_no_sense(table_of, tmp_path):
    def counts(name, rows, step):
        return table_of(f"{name},x\n" + "".join(f"{row * step},1\n" for row in range(rows)))

    assert counts("timestamp", 30, 10).time_s()[1] == 10
    assert counts("time", 3000, 1).time_s()[1] == 1
    fast = counts("time", 3000, 10)
    assert fast.time_s()[1] == 0.01 and "read as ms" in fast.notes[0]
    assert read_table(tmp_path / "table.csv@4Hz").time_s()[1] == 0.25


def test_workbook_with_title_dates_and_sheets(tmp_path):
    book = openpyxl.Workbook()
    start = datetime.datetime(2024, 4, 25, 17, 25)
    for row in (
        ["Study"],
        [],
        ["Time", "X (cm)"],
        [start, 1.5],
        [start + datetime.timedelta(seconds=2), None],
    ):
        book.active.append(row)
    book.create_sheet("Notes").append(["nothing here"])
    book.save(tmp_path / "one.xlsx")
    table = read_table(tmp_path / "one.xlsx")
    np.testing.assert_array_equal(table.numbers(["X (cm)"], "mm"), [[15], [np.nan]])
    assert np.diff(table.time_s()) == 2 and table.place(0) == "row 4"
    book.create_sheet("Other").append([1, 2])
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match=r"two\.xlsx:Sheet"):
        read_table(tmp_path / "two.xlsx")
    assert len(read_table(tmp_path / "two.xlsx:other")) == 1
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "two.xlsx").read_bytes()[:2000])
    with pytest.raises(InputError, match="workbook cannot be read"):
        read_table(tmp_path / "cut.xlsx")


def test_matlab_structs_rows_and_version_7_3(tmp_path):
    points = np.arange(15.0).reshape(5, 3)
    scipy.io.savemat(
        tmp_path / "old.mat", {"log": {"t": np.arange(5.0), "p": points.T}, "rate": 5, "who": "x"}
    )
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["log/t"], file["log/p"] = np.arange(5.0)[None], points.T
    for name in ("old.mat", "new.mat"):
        table = read_table(tmp_path / name)
        np.testing.assert_array_equal(table.numbers(table.select("log.p")), points)
    (tmp_path / "cut.mat").write_bytes((tmp_path / "old.mat").read_bytes()[:200])
    with pytest.raises(InputError, match="no whole MATLAB file"):
        read_table(tmp_path / "cut.mat")


def test_ndi_track_never_gives_a_missing_pose_as_a_position(table_of):
    block = (
        "Port {}: probe s/n:3A,Frame,Time [sec],Face,State,Q0,Qx,Qy,Qz,Tx,Ty,Tz,Error,Markers,State,Tx,Ty,Tz"
    )
    seen = "Port 1,{0},0.{0},1,OK,1,0,0,0,10,20,30,0.1,1,OK,1,2,3"
    hidden = "Port 2,{0},0.{0},1,Too Few Markers," + "-3.697314E28," * 8 + "1,Missing,0,0,0"
    stale = seen.replace("OK", "Out of Volume", 1)
    rows = [f"2,{seen},{seen}".format(1), f"2,{seen},{hidden}".format(2), f"2,{stale},{seen}".format(3)]
    table = table_of("\n".join([f"Tools,{block.format(1)},{block.format(2)}", *rows, ""]))
    found = table.numbers(table.select("tool1_tx,tool2_tx,tool2_marker1_tx"), "mm")
    np.testing.assert_array_equal(found, [[10, 10, 1], [10, np.nan, np.nan], [np.nan, 10, 1]])
    assert table.time_s().tolist() == [0.1, 0.2, 0.3]


@given(
    values=arrays(float, (4, 2), elements=st.floats(-1e25, 1e25) | st.just(np.nan)),
    words=st.lists(st.text("ab ,;\"'é", max_size=6).map(str.strip), min_size=4, max_size=4),
)
def test_what_is_written_is_read_back(tmp_path_factory, values, words):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_table(path, {"t_s": np.arange(4) / 10, "a": values[:, 0], "note": words, "b": values[:, 1]})
    table = read_table(path)
    np.testing.assert_array_equal(table.numbers(["a", "b"]), values)
    assert table.text("note") == words


def test_thousands_of_columns_are_written(tmp_path):
    write_table(tmp_path / "wide.csv", {f"c{number}": [number, 0.5] for number in range(2500)})
    written = np.loadtxt(tmp_path / "wide.csv", delimiter=",", skiprows=1)
    assert written.tolist() == [list(range(2500)), [0.5] * 2500]


@given(st.text('01.,;\t "\n-eat#:', max_size=60))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        table = read_table(path)
        assert table.numbers(table.numeric_names).shape == (len(table), len(table.numeric_names))
        assert len(table.time_s()) == len(table)
    except InputError as error:
        assert error.file == path


def test_text_never_becomes_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", {"=name": ["=1+1", "-2.5", "@x", ""], "x": np.array([1, np.nan, 3, 4])})
    assert (tmp_path / "out.csv").read_text() == "'=name,x\n'=1+1,1.0\n-2.5,\n'@x,3.0\n,4.0\n"


def test_aurora_log(data):
    table = read_table(next((data / "breathing" / "ndi_aurora_log").glob("*.csv")))
    time_s = table.time_s()
    assert (len(table), np.ptp(time_s), np.median(np.diff(time_s))) == pytest.approx((158, 7.381, 0.047))
    assert np.isnan(table.numbers(table.select("x?"))).sum(axis=0).tolist() == [2, 4, 9, 1]
    mean = np.nanmean(table.numbers(table.select("xa,ya,za")), axis=0)
    np.testing.assert_allclose(mean, [102.79, -59.99, -158.24], atol=0.006)


def test_interleaved_devices_with_dates(data):
    path = data / "breathing" / "imu_idle_log" / "idle.csv"
    table = read_table(path)
    assert (len(table), table.device_name, round(np.ptp(table.time_s()), 1)) == (11018, "2", 26.6)
    assert {name: len(part) for name, part in read_streams(path).items()} == {"/0/raw": 5503, "/1/raw": 5515}
    assert len(read_table(f"{path}:/1/raw")) == 5515


def test_rpm_is_scaled_flagged_and_anonymous(data):
    path = next((data / "breathing" / "varian-rpm-vxp").glob("*.vxp"))
    table = read_table(path)
    amplitude = table.numbers(["amplitude_mm"]).ravel()
    assert (len(table), amplitude[0], np.median(np.diff(table.time_s()))) == pytest.approx(
        (3823, 2.617, 0.04)
    )
    assert np.isnan(amplitude).mean() == pytest.approx(0.28, abs=0.005)
    assert np.isfinite(read_table(f"{path}:all").numbers(["amplitude_mm"])).all()
    assert "PT01" not in str((table.names, table.preamble, table.notes)) and table.place(0) == "line 11"


def test_matlab_variables_of_different_lengths(data):
    path = data / "breathing" / "rofl-liver-mri" / "S1se1X.mat"
    with pytest.raises(InputError, match="si has 216"):
        read_table(path)
    markers = read_table(f"{path}:M1,m2@10Hz")
    np.testing.assert_array_equal(markers.numbers(markers.select("M2")), scipy.io.loadmat(path)["M2"])
    assert markers.time_s()[-1] == 215.9 and table_file(f"{path}:si@1Hz") == path


def test_real_tables_agree_with_numpy(data):
    liver = next((data / "breathing" / "interact-liver-lung" / "liver").glob("*2.txt"))
    robot = data / "tendon" / "dvrk-hwang2020" / "teleop_random.csv"
    marker = data / "breathing" / "extmarker" / "201205101519-LAC-1-T-222-6.csv"
    expected = {
        liver: np.loadtxt(liver),
        robot: np.genfromtxt(robot, delimiter=",", skip_header=1),
        marker: np.loadtxt(marker.read_text().replace(",", ".").split()[1:], delimiter=";"),
    }
    for path, values in expected.items():
        table = read_table(path)
        np.testing.assert_array_equal(table.numbers(table.names), values)
    assert np.median(np.diff(read_table(marker).time_s())) == pytest.approx(0.1)


def test_settings_above_a_laser_log(data):
    table = read_table(data / "laser" / "iit-oct-laser-depth" / "chichebBreast1mm5WATTS" / "log_1.csv")
    assert table.preamble[1] == ["1.0", "3.0", "5.0", "2.0"]
    assert table.numbers(["Current Depth"]).ravel().tolist() == [0.32, 1.11]


def test_a_header_may_number_its_columns(table_of):
    table = table_of("time_s,2,3,4\n0.1,5,6,7\n0.2,5.5,6,8\n")
    assert (table.names, len(table)) == (["time_s", "2", "3", "4"], 2)
