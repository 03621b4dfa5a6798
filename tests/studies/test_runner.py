import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from runtime.toy import wait_for
from studies import trials

from trocar.core.cores import usable_cores
from trocar.core.errors import TrocarError
from trocar.studies import journal, software
from trocar.studies.runner import resumable, run_trials

TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """The toy study's journal."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "trocar-toy.trials"


def interrupt_after(folder, count, seed=7):
    with pytest.raises(KeyboardInterrupt), resumable("toy"):
        run_trials(trials.draw, [(folder, number) for number in range(count)], seed)
        raise KeyboardInterrupt


def test_trials_keep_their_order_use_the_allowed_cores_and_leave_nothing_behind(tmp_path, kept):
    assert trials.study(tmp_path, 6, 7) == trials.expected(6, 7)
    assert len(set(trials.begun(tmp_path))) <= usable_cores() == len(psutil.Process().cpu_affinity())
    assert not list(kept.parent.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_an_ended_study_takes_its_workers_with_it_and_resumes(tmp_path, kept, capsys, ending):
    (tmp_path / "hold-3").touch()
    script = "from studies import trials; trials.main()"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=TESTS) as study:
        try:
            wait_for(lambda: trials.begun(tmp_path, 3) and kept.stat().st_size)
            worker = psutil.Process(*trials.begun(tmp_path, 3))
            study.send_signal(ending)
            study.wait(90)
            wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        finally:
            (tmp_path / "hold-3").unlink()
    before = len(trials.begun(tmp_path))
    assert trials.study(tmp_path, 4, 7) == trials.expected(4, 7)
    repeated = len(trials.begun(tmp_path)) - before
    assert 1 <= repeated < 4
    assert f"Resuming: {4 - repeated} of 4 trials are done" in capsys.readouterr().err
    assert not kept.exists()


def test_a_record_that_was_cut_short_is_run_again_and_later_ones_are_kept(tmp_path, kept):
    interrupt_after(tmp_path, 3)
    kept.write_bytes(kept.read_bytes()[:-5])
    interrupt_after(tmp_path, 3)
    assert trials.study(tmp_path, 3, 7) == trials.expected(3, 7)
    assert len(trials.begun(tmp_path)) == 4


def test_results_of_another_seed_or_other_software_are_never_used(tmp_path, monkeypatch):
    interrupt_after(tmp_path, 2)
    interrupt_after(tmp_path, 2, seed=8)
    assert len(trials.begun(tmp_path)) == 4
    monkeypatch.setattr(journal, "software", lambda: software.software() | {"numpy": "1.0"})
    trials.study(tmp_path, 2, 7)
    assert len(trials.begun(tmp_path)) == 6


def test_the_digest_follows_code_and_weights_but_not_compiled_caches(tmp_path, monkeypatch):
    monkeypatch.setattr(software, "_PACKAGE", tmp_path)
    (tmp_path / "__pycache__").mkdir()
    digests = []
    for name in ("guide.py", "__pycache__/guide.nbi", "vein.onnx", "vein.onnx"):
        (tmp_path / name).write_text(str(len(digests)))
        digests.append(software.software()["trocar"])
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


@pytest.mark.parametrize("doubt", ["writable", "link", "owner"])
def test_a_journal_that_another_user_could_have_written_is_not_read(
    tmp_path, kept, capsys, monkeypatch, doubt
):
    interrupt_after(tmp_path, 1)
    if doubt == "writable":
        kept.chmod(0o666)
    elif doubt == "link":
        kept.symlink_to(kept.rename(tmp_path / "elsewhere"))
    else:
        monkeypatch.setattr(os, "geteuid", lambda: kept.stat().st_uid + 1)
    assert trials.study(tmp_path, 1, 7) == trials.expected(1, 7)
    assert len(trials.begun(tmp_path)) == 2
    assert "will start again" in capsys.readouterr().err


def test_a_worker_that_dies_is_reported(tmp_path):
    with pytest.raises(TrocarError, match="has died"):
        run_trials(trials.die, [None], 0)


@pytest.mark.parametrize(
    ("size", "message"),
    [("tool=2", "Did you mean 'tools'"), ("tools=0", "1 or more"), ("tools", "a name and a count")],
)
def test_a_wrong_size_is_refused(trocar, size, message):
    result = trocar("study", "tendon", "--set", size)
    assert (result.code, message in result.err) == (2, True)
