import json
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mcap.reader import make_reader
from runtime import toy

from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Supervisor, Tick
from trocar.formats.recording import Recording, Status, is_recording, layout
from trocar.formats.recording.messages import decode_sample, encode_sample
from trocar.formats.recording.table import recording_columns
from trocar.formats.recording.writer import RecordingWriter
from trocar.formats.tables import read_table
from trocar.runtime import check_replay, open_replay
from trocar.runtime.guides import Listener
from trocar.runtime.loop import simulate

STATUS = Status({}, {}, {"offset": 1.5}, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.mcap"


@given(
    arrays.arrays(
        st.sampled_from([np.float64, np.float32, np.uint8, np.int16]),
        arrays.array_shapes(max_dims=3, min_side=0, max_side=9),
    )
    | st.text(),
    st.floats(),
    st.none() | st.integers(0, 2**64),
)
def test_any_sample_survives_exactly_as_strict_json(value, time_s, sequence):
    data = encode_sample(Sample("s", time_s, value, False, sequence))
    json.loads(data, parse_constant=pytest.fail)
    back = decode_sample("s", data)
    np.testing.assert_equal((back.time_s, back.valid, back.sequence), (time_s, False, sequence))
    np.testing.assert_array_equal(back.value, value, strict=True)


def test_the_mcap_library_reads_it_by_its_index(path):
    toy.write_recording(path, simulate(toy.Guide(), toy.Phantom(camera=True), 0.5), status=STATUS)
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        found = {}
        for schema, channel, message in reader.iter_messages():
            found.setdefault((channel.topic, schema.name), []).append(json.loads(message.data))
            assert json.loads(schema.data)["type"] == "object"
        assert reader.get_summary().statistics.message_count == sum(map(len, found.values()))
    sensor = [message["value"][0] for message in found["/inputs/sensor", "trocar.Sample"]]
    assert sensor == [math.sin(tick * 0.01) for tick in range(50)]
    image = found["/inputs/camera", "foxglove.RawImage"][0]
    assert [image[key] for key in ("width", "height", "encoding", "step")] == [160, 120, "mono8", 160]
    assert found["/decisions", "trocar.Decision"][-1]["state"] == "enabled"
    assert is_recording(path)


def test_a_replay_gives_the_same_decisions(path):
    def script(now):
        return [Action("alarm", [[3, "cough"]])] if 1 < now < 1.1 else []

    toy.write_recording(path, simulate(toy.Guide(), toy.Phantom(), 2, script), status=STATUS)
    assert check_replay(path, guide=toy.Guide()) == (200, pytest.approx(1.99), 0, None, False, False, 0)
    assert {tick.outcome.state for tick in Recording(path).ticks()} == {"enabled", "paused"}


def test_the_check_finds_a_change_in_the_last_bit(path):
    toy.write_recording(path)
    result = check_replay(path, guide=toy.Guide(gain=2 + 1e-15))
    assert result.differing_ticks > 100
    assert result.first_difference.startswith("at 0.010 s, commands.motor[0] was 0.0199")
    assert not check_replay(path, guide=toy.Guide(gain=2 + 1e-15), tolerance=1e-9).differing_ticks
    assert check_replay(path, guide=toy.Guide(gain=2.001), tolerance=1e-9).differing_ticks


def test_another_release_may_round_differently_but_not_decide_differently(path, monkeypatch):
    toy.write_recording(path)
    monkeypatch.setattr("trocar.runtime.replay.RELEASE", "trocar 99")
    assert check_replay(path, guide=toy.Guide(gain=2 + 1e-15)).passed
    assert not check_replay(path, guide=toy.Guide(gain=2.001)).passed


def test_another_release_may_reword_an_alarm_but_not_rename_it(path, monkeypatch):
    ticks = list(simulate(toy.Guide(), toy.Phantom(), 0.05, lambda now: [Action("alarm", [(2, "near")])]))
    monkeypatch.setattr("trocar.runtime.replay.RELEASE", "trocar 99")
    for change, passes in (({"cause": "Other words"}, True), ({"code": "far"}, False)):
        outcome = ticks[-1].outcome
        outcome = outcome._replace(alarms=[outcome.alarms[0]._replace(**change)])
        toy.write_recording(path, [*ticks[:-1], ticks[-1]._replace(outcome=outcome)])
        assert check_replay(path, guide=toy.Guide()).passed == passes


def test_the_check_finds_a_change_in_a_large_reading_that_left_only_a_checksum(path):
    toy.write_recording(path)
    changed = toy.Guide()
    changed._map[5, 5] = 1
    assert "readings.map.crc32" in check_replay(path, guide=changed).first_difference


def test_a_file_cut_anywhere_opens_up_to_its_last_quarter_second(path, tmp_path):
    whole = toy.write_recording(path).read_bytes()
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    assert max(chunk.message_end_time - chunk.message_start_time for chunk in chunks) <= 0.26e9
    cut = tmp_path / "cut.mcap"
    for size in range(chunks[0].chunk_start_offset, len(whole) - 40, 211):
        cut.write_bytes(whole[:size])
        saved = [chunk for chunk in chunks if chunk.chunk_start_offset + chunk.chunk_length <= size]
        expected = (
            round((saved[-1].message_end_time - chunks[0].message_start_time) / 1e7) + 1 if saved else 0
        )
        recording = Recording(cut)
        assert (len(list(recording.entries())), recording.truncated) == (expected, True)
        assert not recording.damaged


def test_a_corrupt_byte_never_gives_a_wrong_tick(path, tmp_path):
    whole = toy.write_recording(path).read_bytes()
    expected = [entry.decision for entry in Recording(path).entries()]
    with path.open("rb") as file:
        starts = [chunk.chunk_start_offset for chunk in make_reader(file).get_summary().chunk_indexes]
    unchecked_headers = [start + byte for start in starts[:2] for byte in range(53)]
    for place in [*unchecked_headers, *np.random.default_rng(0).integers(0, len(whole), 100)]:
        damaged = bytearray(whole)
        damaged[place] ^= 0x55
        path.write_bytes(damaged)
        try:
            recording = Recording(path)
        except InputError:
            continue
        found = [entry.decision for entry in recording.entries()]
        assert found == expected[: len(found)]
        assert recording.damaged or found == expected


def test_other_files_and_later_versions_are_refused_by_name(path, monkeypatch, trocar):
    assert "cannot read it" in trocar("replay", path, "--check").err
    path.write_text("time_s,x\n")
    result = trocar("replay", path, "--check")
    assert (result.code, f"{path}: this is not a trocar recording" in result.err) == (2, True)
    with monkeypatch.context() as later:
        later.setattr(layout, "FORMAT_VERSION", 99)
        toy.write_recording(path)
    assert "Upgrade trocar" in trocar("replay", path, "--check").err


def test_a_replay_is_labelled_and_can_be_wound_both_ways(path):
    ticks = simulate(toy.Guide(), toy.Phantom(), 20)
    with open_replay(toy.write_recording(path, ticks, status=STATUS)) as session:
        assert (session.run.label, session.duration_s) == ("REPLAY", pytest.approx(19.99))
        session.speed = 0
        for time_s in (18.0, 3.0):
            session.seek(time_s)
            frames = session.poll()
            assert frames[0].outcome.time_s == pytest.approx(max(0, time_s - 15), abs=0.3)
            last = frames[-1]
            assert last.outcome.readings["level_mm"].value == pytest.approx(math.sin(time_s))
            assert last.latest["sensor"].value == pytest.approx([math.sin(time_s)])
            assert last.outcome.readings["map"][0, 0] == pytest.approx(100 * (1 - math.cos(time_s)), abs=10)
            assert (last.truth, last.missed_ticks, session.poll()) == ({"offset": 1.5}, 3, [])
        session.speed = 50
        toy.wait_for(lambda: any(frame.outcome.time_s > 19.9 for frame in session.poll()))


def test_a_seek_decodes_only_the_images_that_will_be_seen(path):
    ticks = list(simulate(toy.Guide(), toy.Phantom(camera=True), 1))
    session = open_replay(toy.write_recording(path, ticks, status=STATUS))
    session.speed = 0
    session.seek(0.8)
    frames = session.poll()
    np.testing.assert_array_equal(frames[-1].latest["camera"].value, ticks[80].samples[-1].value)
    assert "camera" not in frames[10].latest


def test_as_a_table_slow_samples_share_the_row_at_which_they_were_measured(path):
    columns = recording_columns(Recording(toy.write_recording(path)))
    time_s = columns["time_s"]
    np.testing.assert_allclose(time_s, np.arange(200) / 100)
    np.testing.assert_allclose(columns["sensor"], np.sin(time_s))
    fixed = np.isfinite(columns["fix_x_mm"])
    assert fixed.sum() == 20
    np.testing.assert_allclose(columns["fix_x_mm"][fixed], time_s[fixed] - 0.002)
    np.testing.assert_allclose(columns["command_motor"][2:], 2 * np.sin(time_s[1:-1]))
    np.testing.assert_allclose(columns["reading_high95_level_mm"][1:], np.sin(time_s[:-1]) + 1)
    assert np.isnan(columns["command_motor"][:2]).all()


def test_as_a_table_a_row_without_a_sample_is_empty_and_not_nan(path):
    assert read_table(toy.write_recording(path)).cells["fix_x_mm"].null_count() == 180


def test_as_a_table_no_good_sample_is_lost_and_no_bad_one_kept(path):
    kinds = {"fast": Kind.SIGNAL, "probe": Kind.POSE}
    turned = np.array([[0.0, -1, 0, 7], [1, 0, 0, 8], [0, 0, 1, 9], [0, 0, 0, 1]])
    samples = [Sample("fast", at / 10, np.array([at, -at], float)) for at in range(10)]
    samples += [Sample("probe", at, turned) for at in (0.19, 0.21, 0.52, 3.0)]
    samples += [Sample("probe", 3.5, np.eye(4), valid=False), Sample("fast", 0.9, np.zeros(2))]
    tick = Tick(samples, (), (), Supervisor(Listener(kinds)).step(4.0, samples))
    toy.write_recording(path, [tick], toy.RUN.model_copy(update={"procedure": None, "inputs": kinds}))
    columns = recording_columns(Recording(path))
    posed = np.isfinite(columns["probe_qw"])
    assert columns["time_s"][posed].tolist() == [0.19, 0.21, 0.5, 3.0]
    assert columns["fast_2"][np.isfinite(columns["fast_2"])].tolist() == [-at for at in range(10)]
    pose = [columns[f"probe_{part}"][-1] for part in ("x_mm", "y_mm", "z_mm", "qw", "qx", "qy", "qz")]
    assert pose == pytest.approx([7, 8, 9, 0.5**0.5, 0, 0, 0.5**0.5])


def test_the_writer_keeps_only_its_index_in_memory(tmp_path):
    ticks = list(simulate(toy.Guide(), toy.Phantom(), 36.0))
    with (tmp_path / "run.mcap").open("wb") as file:
        writer = RecordingWriter(file, toy.RUN)
        tracemalloc.start()
        for tick in ticks:
            writer.add(tick)
        kept_bytes, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert 100 * kept_bytes < 15e6  # In an hour.
