"""format1.mcap is ten ticks of the demo as format 1 held them, without the pictures."""

from pathlib import Path

import numpy as np

from trocar.formats.recording import Recording
from trocar.formats.recording.migrate_vein import _REASONS
from trocar.formats.recording.table import recording_columns
from trocar.runtime import open_replay
from trocar.ultrasound.vascular import Lumen, lumens_in
from trocar.vision.vessels import Label
from trocar.vision.vessels.evidence import VERDICTS

STORED = Path(__file__).with_name("format1.mcap")


def test_its_vessels_and_map_are_read_as_they_are_written_today():
    recording = Recording(STORED)
    ticks = list(recording.ticks())
    assert (recording.version, recording.truncated) == (1, False)
    seen = {each.stream: each.value for each in recording.samples() if each.time_s == 3.5}
    vein = Lumen(3, Label.VEIN, "steady flow", -0.0073, 3.1296, 2.9862, 2.9337, [2.2627, 3.86, 1.8053], False)
    assert [each.kind for each in lumens_in(seen["vessels"])[:2]] == [Label.ARTERY] * 2
    assert lumens_in(seen["vessels"])[2] == vein
    assert seen["outlines"].reshape(-1, 4)[[0, -1]].tolist() == [[0, 1, 71, 17], [2, 2, 110, 33]]
    for tick in ticks:  # All but the first hold only a checksum.
        veins_px, suitability = (tick.outcome.readings[name] for name in ("veins_px", "vein_suitability"))
        assert (veins_px.shape, suitability.shape) == ((285, 2), (285,))
        assert veins_px.min() > 1 >= suitability.max() > 0


def test_it_shows_in_a_replay_and_gives_its_table():
    with open_replay(STORED) as session:
        session.seek(session.duration_s)
        assert {"vessels", "outlines"} <= session.poll()[-1].latest.keys()
    depth_mm = recording_columns(Recording(STORED))["reading_depth_mm"]
    assert abs(np.nanmedian(depth_mm) - 3.13) < 0.1


def test_every_reason_keeps_its_number():
    assert tuple(verdict.reason for verdict in VERDICTS[: len(_REASONS)]) == _REASONS
