import time
from contextlib import closing

import numpy as np
import pytest
from sweeps import pose, write_mha

from trocar.core.errors import InputError
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.formats.sources import open_source
from trocar.links import Wire, Wiring, open_link

FRAMES = np.arange(20 * 6, dtype=np.uint8).reshape(20, 2, 3)


def played(path, settings=None, **wired):
    wires = [Wire(Input(name=name, kind=kind), tuple(remote)) for name, (kind, *remote) in wired.items()]
    return closing(open_link("file", {"path": path, **(settings or {})}, Wiring(wires)))


def collect(link, now, count):
    samples, deadline = [], time.monotonic() + 30
    while len(samples) < count and time.monotonic() < deadline:
        samples += link.read(now)
        time.sleep(0.001)
    return samples


def test_the_first_images_do_not_wait_for_a_thread_that_a_busy_machine_starves(tmp_path, monkeypatch):
    monkeypatch.setattr("trocar.links.file.track.Track._decode", lambda self: None)
    path = write_mha(tmp_path / "a.mha", FRAMES, np.arange(20) / 10)
    with played(path, video=(Kind.IMAGE, "Image")) as link:
        np.testing.assert_array_equal(link.read(0.0)[0].value, FRAMES[0])


def test_a_sequence_plays_at_its_own_pace(tmp_path):
    poses = np.array([pose((index, 0, 0)) for index in range(20)])
    poses[2] = np.nan
    path = write_mha(tmp_path / "a.mha", FRAMES, 500 + np.arange(20) / 10, ProbeToTracker=poses)
    with played(path, tip=(Kind.POINT, "probetotracker")) as link:
        assert [sample.value[0] for sample in link.read(7.0)] == [0]
        assert not link.read(7.09)
        samples = link.read(7.35)
        assert [sample.time_s for sample in samples] == pytest.approx([7.1, 7.2, 7.3])
        assert [sample.valid for sample in samples] == [True, False, True]
        assert len(link.read(60.0)) == 16 and not link.status().connected
    with played(path, {"loop": True, "speed": 2, "start_s": 501}, video=(Kind.IMAGE, "Image")) as link:
        samples = [*link.read(0.0)]
        samples += collect(link, 1.001, 21 - len(samples))
        np.testing.assert_array_equal([sample.value for sample in samples], FRAMES[np.arange(10, 31) % 20])
        np.testing.assert_allclose([sample.time_s for sample in samples], np.arange(21) / 20, atol=1e-9)


def test_a_table_plays_in_trocar_units_with_sparse_fixes(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("t_ms,x_cm,y,z_mm,belt\n0,1,0.02,30,5\n100,,,,6\n200,2,0.03,40,7\n")
    with played(
        path,
        {"length_unit": "m"},
        fix=(Kind.POINT, "2-4"),
        joined=(Kind.POINT, "x", "y", "z"),
        belt=(Kind.SIGNAL, "belt"),
    ) as link:
        samples = [*link.read(0.0), *link.read(1.0)]
    for name, expected in {"fix": [[10, 20, 30], [20, 30, 40]], "belt": [[5], [6], [7]]}.items():
        np.testing.assert_allclose([sample.value for sample in samples if sample.stream == name], expected)
    np.testing.assert_allclose(
        [sample.value for sample in samples if sample.stream == "joined"], [[10, 20, 30], [20, 30, 40]]
    )


def test_wrong_wiring_is_refused(tmp_path):
    path = write_mha(tmp_path / "a.mha", FRAMES, ProbeToTracker=[pose()] * 20)
    with pytest.raises(InputError, match="Choose from: Image, ProbeToTracker"):
        played(path, tip=(Kind.POSE, "Stylus"))
    with pytest.raises(InputError, match="cannot take the output"):
        open_link(
            "file", {"path": path}, Wiring(writes=[Wire(Output(name="gate", kind=Kind.SWITCH), ("gate",))])
        )


def test_a_rig_records_a_sequence_which_exports_again(tmp_path, trocar):
    poses = np.array([pose((index, 0, 0), (0, index / 50, 0)) for index in range(20)])
    write_mha(tmp_path / "a.mha", FRAMES, np.arange(20) / 50, ProbeToTracker=poses)
    (tmp_path / "rig.toml").write_text(
        '[devices.sweep]\ntype = "file"\npath = "a.mha"\n[inputs]\n'
        'Image = { device = "sweep", kind = "image" }\nProbeToTracker = { device = "sweep", kind = "pose" }\n'
    )
    result = trocar(
        "run", tmp_path / "rig.toml", "--headless", "--seconds", 2, "--record", tmp_path / "a.mcap"
    )
    assert result.code == 0, result.err
    assert trocar("export", tmp_path / "a.mcap", "-o", tmp_path / "b.igs.mha").code == 0
    again = open_source(tmp_path / "b.igs.mha")
    np.testing.assert_array_equal(again.stream("Image").array(), FRAMES[: again.frames])
    np.testing.assert_allclose(again.stream("ProbeToTracker").array(), poses[: again.frames], atol=1e-6)
