"""The loop and the recorder in their own processes, and all the ways in which those can end."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from runtime import toy
from runtime.toy import noted, wait_for

from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.interrupts import until_interrupted
from trocar.core.states import State
from trocar.formats.recording import Label, Recording
from trocar.runtime import check_replay
from trocar.runtime.control import Job
from trocar.runtime.live import LiveSession

WENT_SAFE = [0, 1, 0, "closed"]
"""The power as the device saw it."""

WATCHER = """
import resource, sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from runtime import toy
from trocar.cli.watch import watch
from trocar.runtime.control import Job
from trocar.runtime.live import LiveSession

log, recording, most_bytes = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_FSIZE, (int(most_bytes), int(most_bytes)))
watch(lambda: LiveSession(Job(partial(toy.station, log), Path(recording))), True, 0, False, None)
"""


@pytest.fixture
def log(tmp_path):
    return tmp_path / "device.log"


@pytest.fixture
def recording(tmp_path):
    return tmp_path / "run.mcap"


@pytest.fixture
def watcher(log, recording):
    """Starts a terminal display and its session, in a process group of their own as a shell would."""
    started = []

    def start(most_bytes=1 << 30):
        command = [sys.executable, "-B", "-c", WATCHER, log, recording, str(most_bytes)]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=environment, start_new_session=True, **pipes))
        return started[0]

    yield start
    with suppress(ProcessLookupError):  # Even if the display has ended, a faulty loop may have outlived it.
        os.killpg(started[0].pid, signal.SIGKILL)
    started[0].communicate()


def line_with(process, text):
    return next(line for line in process.stdout if text in line)


def frame_where(session, condition):
    return wait_for(lambda: next(filter(condition, session.poll()), None))


def child(name):
    return next(process for process in multiprocessing.active_children() if process.name == f"trocar {name}")


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGTERM), (os.kill, signal.SIGKILL)],
    ids=["ctrl-c", "sigterm", "killed console"],
)
def test_an_ending_goes_safe_and_leaves_a_whole_recording(watcher, log, recording, send, number):
    process = watcher()
    line_with(process, "ENABLED")
    wait_for(lambda: noted(log) == [0, 1])
    send(process.pid, number)
    _, errors = process.communicate(timeout=60)  # The loop and the recorder hold the pipes until they end.
    assert noted(log) == WENT_SAFE
    assert list(Recording(recording).ticks())[-1].outcome.state is State.DISABLED
    assert check_replay(recording, guide=toy.Guide())[2:6] == (0, None, False, False)
    if number != signal.SIGKILL:
        assert (process.returncode, errors) == (0, "")


def test_an_impatient_ctrl_c_does_not_cut_the_ending_short(watcher, log, recording):
    process = watcher()
    line_with(process, "ENABLED")
    os.killpg(process.pid, signal.SIGSTOP)  # The loop holds the ending open for as long as the presses last.
    os.kill(process.pid, signal.SIGCONT)
    for _ in range(5):
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGCONT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert (noted(log)[-2:], Recording(recording).truncated) == ([0, "closed"], False)


def test_an_impatient_second_signal_is_ignored_while_cleaning_up():
    is_clean = False
    with until_interrupted():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGINT)
            is_clean = True
    assert is_clean


def test_ctrl_c_cannot_break_into_a_process_that_is_still_starting(recording):
    def interrupt():
        wait_for(lambda: "trocar loop" in [process.name for process in multiprocessing.active_children()])
        for name in ("recorder", "loop"):
            os.kill(child(name).pid, signal.SIGINT)

    with ThreadPoolExecutor(1) as thread:
        interrupted = thread.submit(interrupt)
        with LiveSession(Job(toy.station, recording)) as session:
            interrupted.result()
            wait_for(lambda: not session.running)
    assert (session.error, Recording(recording).truncated) == (None, False)


def test_after_kill_9_of_everything_what_was_flushed_opens(watcher, recording):
    process = watcher()
    line_with(process, "ENABLED")
    wait_for(lambda: Recording(recording).duration_s >= 0.5)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    result = check_replay(recording, guide=toy.Guide())
    assert (result.seconds >= 0.5, result.differing_ticks, result.truncated) == (True, 0, True)


def test_a_full_disk_raises_an_alarm_and_keeps_what_came_before(watcher, log, recording):
    process = watcher(most_bytes=20_000)
    assert "ENABLED" in line_with(process, "WARNING: Recording has stopped: File too large")
    process.terminate()
    assert "Recording has stopped" in process.communicate(timeout=60)[1]
    result = check_replay(recording, guide=toy.Guide())
    assert (result.ticks > 25, result.differing_ticks, result.truncated) == (True, 0, True)
    assert noted(log) == WENT_SAFE


def test_a_session_passes_on_actions_controls_and_faults(log):
    with LiveSession(Job(partial(toy.station, log, scripted=False, camera=True))) as session:
        first = frame_where(session, lambda frame: frame.outcome.time_s > 0.3)
        assert first.outcome.state is State.DISABLED
        assert first.latest["camera"].value.shape == (120, 160)
        assert first.streams["sensor"].rate_hz == pytest.approx(100)
        session.operate("offset", 10.0)
        assert frame_where(session, lambda frame: frame.truth["offset"] == 10)
        session.act(Action("enable"))
        wait_for(lambda: noted(log)[:2] == [0, 1])
        session.inject("break")
        broken = frame_where(session, lambda frame: frame.outcome.state is State.FAULT)
        assert broken.outcome.alarms[0].cause == "Device 'phantom' failed with OSError: unplugged"
    assert (noted(log), session.running, session.error) == (WENT_SAFE, False, None)


def test_a_stalled_viewer_and_a_stalled_disk_never_hold_up_the_loop(log, recording):
    with LiveSession(Job(partial(toy.station, log, camera=True), recording, seconds=3.0)) as session:
        os.kill(child("recorder").pid, signal.SIGSTOP)
        with session._sending:  # Keeps this process from taking frames, as a frozen console would.
            wait_for(lambda: noted(log) == WENT_SAFE)
        os.kill(child("recorder").pid, signal.SIGCONT)
    assert sum(sample.stream == "camera" for sample in Recording(recording).samples()) == 301


def test_a_script_without_a_main_guard_is_told_of_it(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text("from trocar.runtime import start_demo\nstart_demo('laser', seconds=0.1)\n")
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60, check=False)
    assert 'if __name__ == "__main__":' in ran.stderr.splitlines()[-1]


def test_a_dead_recorder_raises_an_alarm(recording):
    with LiveSession(Job(toy.station, recording)) as session:
        child("recorder").kill()
        frame = frame_where(session, lambda frame: frame.outcome.alarms)
        assert frame.outcome.alarms[0].cause == "Recording has stopped: the recorder's process has died"
    assert "Recording has stopped" in session.error


def test_a_dead_loop_is_reported(recording):
    with LiveSession(Job(toy.station, recording)) as session:
        frame_where(session, lambda frame: frame.outcome.time_s > 0.2)
        child("loop").kill()
        wait_for(lambda: not session.running)
    assert "Make sure that the devices have stopped" in session.error
    assert Recording(recording).duration_s >= 0.15


def test_a_guide_that_hangs_is_broken_into_and_goes_safe(log):
    with LiveSession(Job(partial(toy.station, log))) as session:
        wait_for(lambda: noted(log) == [0, 1])
        session.act(Action("stall", 50))
    assert noted(log) == WENT_SAFE
    assert "KeyboardInterrupt" in session.error


def test_two_runs_cannot_share_a_recording(recording):
    with LiveSession(Job(toy.station, recording)), pytest.raises(InputError, match="another run"):
        LiveSession(Job(toy.station, recording, seconds=0))
    assert check_replay(recording, guide=toy.Guide()).passed
    assert list(recording.parent.iterdir()) == [recording]


def test_a_recording_that_cannot_be_written_stops_the_run_from_starting(log):
    log.write_text("")
    with pytest.raises(InputError, match="cannot record"):
        LiveSession(Job(partial(toy.station, log), log / "run.mcap"))
    assert 1 not in noted(log)


@pytest.mark.parametrize("appears_late", [False, True])
def test_a_recording_from_real_devices_is_never_written_over(recording, monkeypatch, appears_late):
    if appears_late:  # The recorder's process does not see this patch.
        monkeypatch.setattr("trocar.runtime.recorder.refuse_replacing", lambda path: None)
    before = toy.write_recording(recording, run=toy.RUN.model_copy(update={"label": Label.LIVE})).read_bytes()
    with pytest.raises(InputError, match="Name a new file"):
        LiveSession(Job(toy.station, recording, seconds=0))
    assert recording.read_bytes() == before
