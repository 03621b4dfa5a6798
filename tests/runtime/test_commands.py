"""`demo`, `phantom`, `run` and `replay` on the real procedures."""

import json
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from runtime import toy

from trocar.core.calibration import Calibration
from trocar.formats.recording import Recording
from trocar.formats.tables import read_table
from trocar.procedures import live_procedures
from trocar.runtime import Rig, start_rig
from trocar.runtime.ending import WIND_DOWN_S
from trocar.runtime.served_phantom import served_phantom

VERSION_1 = Path(__file__).parent / "version1"


@contextmanager
def serving(folder, **options):
    """The breathing phantom behind a link, in a thread."""
    done = threading.Event()
    with served_phantom("breathing", folder, **options) as served:
        thread = threading.Thread(target=served.serve, args=(lambda now: done.is_set(),))
        thread.start()
        try:
            yield served
        finally:
            done.set()
            thread.join()


@pytest.mark.parametrize("procedure", live_procedures())
def test_a_demo_runs_records_replays_identically_and_exports(trocar, tmp_path, procedure):
    path = tmp_path / "run.mcap"
    demo = trocar("demo", procedure, "--headless", "--fast", "--seconds", 3, "--record", path)
    assert (demo.code, demo.out.splitlines()[0]) == (0, f"{procedure} [SIMULATED]")
    assert "s | DISABLED" in demo.out.splitlines()[-2]
    check = trocar("replay", path, "--check", "--json")
    assert (check.code, json.loads(check.out)["identical"]) == (0, True)
    assert 3 <= json.loads(check.out)["seconds"] < 3 + WIND_DOWN_S
    shown = trocar("replay", path, "--headless", "--speed", 100)
    assert shown.out.splitlines()[0] == f"{procedure} [REPLAY]"
    assert "2.0" in shown.out and "| ENABLED" in shown.out
    assert trocar("export", path, "-o", tmp_path / "run.csv").code == 0
    table = read_table(tmp_path / "run.csv")
    assert "enabled" in map(str.lower, table.text("state")) and len(table.numeric_names) < 300


def test_a_scan_that_is_ended_in_contact_lifts_its_probe_first(trocar, tmp_path):
    trocar("demo", "scan", "--headless", "--fast", "--seconds", 5, "--record", tmp_path / "run.mcap")
    shown = [entry for entry in Recording(tmp_path / "run.mcap").entries(4.9) if entry.time_s >= 4.99]
    pressing, lifted = (json.loads(entry.decision)["readings"] for entry in (shown[0], shown[-1]))
    assert pressing["force_n"]["value"] == pytest.approx(1, abs=0.15)
    assert (lifted["phase"], lifted["force_n"]["value"]) == ("idle", pytest.approx(0, abs=0.3))


def test_users_calibrate_from_a_recording_and_run_on_that_calibration(trocar, tmp_path):
    path, fitted = tmp_path / "run.mcap", tmp_path / "fitted.json"
    trocar("demo", "breathing", "--headless", "--fast", "--seconds", 30, "--record", path)
    fit = trocar("breathing", "fit", path, "-o", fitted)
    assert fit.code == 0, fit.err
    assert Calibration.load(fitted, "breathing").fitted_from[0].name == "run.mcap"
    assert Calibration.load(fitted, "breathing").held_out["mean_error_mm"] < 1

    rig = tmp_path / "rig.toml"
    rig.write_text(
        'procedure = "breathing"\ncalibration = "fitted.json"\n'
        '[devices.old]\ntype = "file"\npath = "run.mcap"\n[inputs]\nsurrogate = "old"\n'
    )
    assert "would overwrite an input" in trocar("run", rig, "--headless", "--record", path).err
    with start_rig(rig) as session:
        frames = toy.wait_for(lambda: [frame for frame in session.poll() if "surrogate" in frame.latest])
    time_s, estimate = frames[0].latest["surrogate"].time_s, frames[0].outcome.readings["target_mm"]
    table = read_table(path)
    then = table.numbers(table.select("reading_target_mm*"))[np.searchsorted(table.time_s(), time_s) + 1]
    assert session.run.label == "REPLAY"
    assert np.linalg.norm(estimate.value - then) < 5


def test_the_check_exits_1_on_a_difference_or_on_damage(trocar, tmp_path):
    path = tmp_path / "run.mcap"
    trocar("demo", "breathing", "--headless", "--fast", "--seconds", 1, "--record", path)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b'"tolerance_mm":5.0', b'"tolerance_mm":6.0'))
    result = trocar("replay", path, "--check")
    assert (result.code, "readings.tolerance_mm was 5.0 and is now 6.0" in result.out) == (1, True)
    offset = Recording(path)._chunks[2].offset + 100
    path.write_bytes(whole[:offset] + b"oops" + whole[offset + 4 :])
    result = trocar("replay", path, "--check")
    assert (result.code, "damaged" in result.out) == (1, True)
    assert "damaged" in trocar("replay", path, "--headless", "--speed", 100).err
    assert "damaged" in read_table(path).notes[0]
    path.write_bytes(whole[:offset])
    result = trocar("replay", path, "--check")
    assert (result.code, "truncated" in result.out) == (0, True)


def guided_or_halted(frame):
    return frame.outcome.commands["target"] is not None or frame.outcome.state in ("paused", "fault")


@pytest.mark.parametrize("link", ["igtl", "serial"])
def test_a_served_phantom_is_guided_across_a_real_link(trocar, tmp_path, link):
    path = tmp_path / "run.mcap"
    for _ in range(20):  # A stall rightly pauses a run, and the simulated foot never enables a second time.
        with serving(tmp_path, link=link, pedal=True) as served:
            with start_rig(served.rig_file, record=path) as session:
                frame = toy.wait_for(lambda: next(filter(guided_or_halted, session.poll()), None))
            toy.wait_for(lambda: served.command("state") != "enabled" and served.command("target") is None)
        if frame.outcome.state == "enabled":
            break
    assert frame.outcome.commands["target"] is not None
    assert (session.run.label, session.error, frame.outcome.operator) == ("SIMULATED", None, "switches")
    assert frame.devices["bench"].connected
    assert trocar("replay", path, "--check").code == 0


def test_a_rig_with_no_calibration_records_what_its_devices_send(trocar, tmp_path):
    rig = tmp_path / "inputs.toml"
    with serving(tmp_path / "phantom") as served:
        devices = f'[devices.bench]\ntype = "igtl"\nport = {served.link.endpoint.port}\n'
        rig.write_text(
            devices + '[inputs]\nhub = { device = "bench", name = "surrogate", kind = "orientation" }'
        )
        with start_rig(rig, record=tmp_path / "run.mcap") as session:
            toy.wait_for(lambda: any(frame.streams["hub"].accepted > 20 for frame in session.poll()))
        rig.write_text(rig.read_text().replace("surrogate", "surogate"))
        mistyped = trocar("run", rig, "--headless", "--seconds", 2.5)
    table = read_table(tmp_path / "run.mcap")
    assert table.names == ["time_s", "hub_qw", "hub_qx", "hub_qy", "hub_qz"]
    np.testing.assert_allclose(np.linalg.norm(table.numbers(table.names[1:]), axis=1), 1, atol=1e-3)
    assert trocar("replay", tmp_path / "run.mcap", "--check").code == 0
    assert (mistyped.code, "has had nothing named 'surogate'" in mistyped.err) == (2, True)
    assert len(list(tmp_path.glob("runs/inputs-*.mcap"))) == 1


def test_the_phantom_command_writes_a_rig_and_spares_the_users_own(trocar, tmp_path):
    assert "trocar run" in trocar("phantom", "breathing", "-o", tmp_path, "--seconds", 0).out
    assert Rig.load(tmp_path / "rig.toml").label == "SIMULATED"
    (tmp_path / "rig.toml").write_text("mine")
    assert trocar("phantom", "breathing", "-o", tmp_path, "--seconds", 0).code == 2
    assert (tmp_path / "rig.toml").read_text() == "mine"


def test_files_of_format_version_1_still_open(trocar):
    rig = Rig.load(VERSION_1 / "rig.toml")
    assert [route.device for route in rig.outputs["target"]] == ["plus", "slicer"]
    assert set(rig.operator.switches()) == {"enable", "stop", "clear", "entry"}
    recording = Recording(VERSION_1 / "run.mcap")
    ticks = list(recording.ticks())
    assert (recording.run.procedure, len(ticks), recording.truncated) == ("breathing", 51, False)
    assert ticks[20].outcome.readings["target_mm"].value == pytest.approx([50.932, 15.324, -79.384], abs=1e-3)
    assert np.isfinite(read_table(recording.path).numbers(["fix_x_mm"])).sum() == 1
    assert "0.00 s | ENABLED" in trocar("replay", recording.path, "--headless", "--speed", 100).out


def test_a_served_phantom_lets_commands_expire_when_the_loop_dies(tmp_path):
    with serving(tmp_path) as served, start_rig(served.rig_file) as session:
        toy.wait_for(lambda: served.command("state") == "disabled")
        session._loop.kill()
        toy.wait_for(lambda: served.command("state") is None, 20)


def test_a_running_rig_finds_its_phantom_again_after_a_restart(tmp_path):
    def heard_after(time_s):
        return [
            frame for frame in session.poll() if "surrogate" in frame.latest and frame.outcome.time_s > time_s
        ]

    with ExitStack() as running:
        with serving(tmp_path) as served:
            session = running.enter_context(start_rig(served.rig_file))
            toy.wait_for(lambda: heard_after(0))
        gone = toy.wait_for(lambda: [each for each in session.poll() if not each.devices["bench"].connected])
        with serving(tmp_path):
            assert toy.wait_for(lambda: heard_after(gone[-1].outcome.time_s + 0.5))


def test_ctrl_c_while_a_command_is_being_imported_is_no_crash(trocar, monkeypatch):
    # By its handler, since a background job ignores the signal itself.
    monkeypatch.setattr("trocar.cli.app.command_app", lambda name: signal.default_int_handler(2, None))
    assert trocar("demo", "breathing") == (130, "", "")


def test_a_busy_port_costs_no_earlier_recording(trocar, tmp_path):
    before = toy.write_recording(tmp_path / "run.mcap").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = trocar("demo", "breathing", "--record", tmp_path / "run.mcap", "--port", port)
    assert (result.code, "cannot listen" in result.err) == (2, True)
    assert (tmp_path / "run.mcap").read_bytes() == before
