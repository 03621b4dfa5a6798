import json

import numpy as np
import pytest
from sweeps import pose, write_mha

from trocar.formats.tables import write_table


def height_mm(time_s):
    return 8 * np.sin(2.1 * time_s + 0.03 * time_s**2) + 3 * np.sin(0.9 * time_s)


def tank(time_s):
    """A tilted floor in noise, under text that is brighter than it."""
    rows, columns = np.mgrid[:160, :120]
    floor = 80 + 0.2 * (columns - 60) - 4 * height_mm(time_s)[:, None, None]
    frames = 150 * np.exp(-(((rows - floor) / 3) ** 2)) + np.random.default_rng(0).uniform(0, 40, floor.shape)
    frames[:, 3:12, :90] = 255
    return frames.astype(np.uint8)


def lag_s(trocar, *arguments):
    result = trocar("sync", *arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)["lag_s"]


def test_a_known_lag_from_sequences_and_tables(tmp_path, trocar):
    video_s, tracker_s = np.arange(0, 15, 1 / 12), np.arange(-1, 16, 1 / 40)
    video = write_mha(tmp_path / "video.mha", tank(video_s), video_s)
    heights = height_mm(tracker_s - 0.19)
    tracker = write_mha(
        tmp_path / "tracker.mha", None, tracker_s, ProbeToTracker=[pose((0, h, h)) for h in heights]
    )
    write_table(tmp_path / "tracker.csv", {"time_s": tracker_s, "z_mm": heights})
    late = [pose((0, 0, h)) for h in height_mm(video_s - 0.19)]
    both = write_mha(tmp_path / "both.mha", tank(video_s), video_s, ProbeToTracker=late)
    for pair in ((video, tracker), (video, tmp_path / "tracker.csv"), (both, both), (video, both)):
        assert lag_s(trocar, *pair) == pytest.approx(0.19, abs=0.002)
    for pair in ((tracker, video), (both, video)):
        assert lag_s(trocar, *pair) == pytest.approx(-0.19, abs=0.002)
    blank = write_mha(tmp_path / "blank.mha", np.zeros((50, 40, 40), np.uint8))
    assert "no bright line" in trocar("sync", blank, tracker).err


def test_the_water_tank_gives_the_lag_that_plus_found(data, trocar):
    folder = data / "recordings" / "plus_temporal_calibration"
    found = lag_s(trocar, next(folder.glob("*VideoBuffer*")), next(folder.glob("*TrackerBuffer*")))
    print(f"lag {found * 1e3:.1f} ms")
    assert found == pytest.approx(-0.0648266, abs=0.005)
