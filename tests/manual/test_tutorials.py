import json
import runpy
import tomllib

import numpy as np
import pytest
from manual import pages, tutorials

from trocar.phantoms import rehearse
from trocar.phantoms.breathing.tools import Tools
from trocar.procedures import build_guide
from trocar.runtime import Rig
from trocar.runtime.wiring import wire

FOLDER = pages.ROOT / "docs" / "tutorials"


def test_following_first_recording(tmp_path, trocar):
    tutorials.follow(FOLDER / "first-recording.md", tmp_path)
    report = trocar("report", tmp_path / "second.mcap", "--truth", "target_mm=fix", "--json")
    assert json.loads(report.out)["errors"][0]["rmse"] < 1


def test_following_probe_to_needle(tmp_path):
    tutorials.follow(FOLDER / "probe-to-needle.md", tmp_path)
    probe, needle = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("probe", "needle"))
    rehearsed = Tools(np.zeros(3), 0.0, np.array([0, 50.0, 80]), seed=0).settings
    for ours, name in ((probe, "probe_calibration"), (needle, "needle_calibration")):
        assert np.allclose(ours["parameters"]["matrix"], rehearsed[name]["matrix"], rtol=0, atol=0.5)
    assert probe["parameters"]["lag_s"] == pytest.approx(rehearsed["probe_calibration"]["lag_s"], abs=0.005)


def test_following_own_procedure(tmp_path, with_plugin, monkeypatch):
    tutorials.follow(page := FOLDER / "own-procedure.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with_plugin({"trocar.procedures": {"touch": "touch:TOUCH"}})
    rig = Rig.parse(tomllib.loads(pages.blocks(page)[-1].text))
    wire(rig, build_guide(rehearse("touch").calibration, rig.settings))  # This opens no device.


def test_the_readers_guide_reaches_its_force_and_stops_without_its_sensor(tmp_path, monkeypatch, capsys):
    tutorials.save_files(page := FOLDER / "own-procedure.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path("try_touch.py")
    assert ("text", capsys.readouterr().out) in pages.blocks(page)
