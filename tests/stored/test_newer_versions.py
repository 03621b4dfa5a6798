"""Every command that opens a stored file refuses one from a later release, and says what to do."""

import json
import shutil

import pytest
from manual import inputs
from runtime import toy

from trocar.formats.recording import layout

PLAYING = '[devices.old]\ntype = "file"\npath = "new.mcap"\n[inputs]\nsensor = "old"\n'
SCAN_FIT = (
    "--center 46,-7,43 --radius 9 --arm trocar-7 --probe-face 15,12 --probe-tip 0,0,150 --probe-mass 0.2"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newer")
    for name in ("minute.csv", "cuts.csv", "log.csv", "brain.ply", "plus.xml"):
        inputs.maker_of(name)(folder / name)
    # A later format may have any other keys.
    calibration = {"format": "trocar-calibration", "version": 3, "models": []}
    (folder / "new.json").write_text(json.dumps(calibration))
    (folder / "new.toml").write_text("version = 3\n[[stations]]\n")
    (folder / "calibrated.toml").write_text('procedure = "laser"\ncalibration = "new.json"\n[devices]\n')
    (folder / "playing.toml").write_text(PLAYING)
    with pytest.MonkeyPatch.context() as later:
        later.setattr(layout, "FORMAT_VERSION", 3)
        toy.write_recording(folder / "new.mcap")
    with pytest.warns(match="serializer"):
        toy.write_recording(
            folder / "new-calibration.mcap", run=toy.RUN.model_copy(update={"calibration": calibration})
        )
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "breathing track minute.csv --calibration new.json -o out.csv",
        "laser predict new.json cuts.csv -o out.csv",
        "laser plan new.json --depth 1",
        "laser update new.json cuts.csv -o out.json",
        "tendon predict new.json log.csv -o out.csv",
        f"scan fit brain.ply {SCAN_FIT} --mesh-to-base new.json -o out.json",
        "run calibrated.toml --headless --no-record",
        "run new.toml --headless --no-record",
        "run playing.toml --headless --no-record",
        "replay new.mcap --headless",
        "replay new.mcap --check",
        "replay new-calibration.mcap --check",
        "inspect new.mcap",
        "export new.mcap -o out.igs.mha",
        "sync new.mcap minute.csv",
        "calibrate pivot new.mcap",
        "breathing fit new.mcap -o out.json",
        "breathing forecast new.mcap:fix --horizon 0.2 -o out.csv",
        "laser fit new.mcap -o out.json",
        "tendon fit new.mcap -o out.json",
        "scan volume new.mcap -o out.mha",
        "scan reconstruct new.mcap --config plus.xml -o out.mha",
        "vein segment new.mcap --modality us -o out",
    ],
)
def test_a_newer_file_is_refused(trocar, folder, tmp_path, monkeypatch, command):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "lab"))
    result = trocar(*command.split())
    assert result.code == 2
    assert result.err.startswith("Error: new")
    known = layout.FORMAT_VERSION if result.err.startswith("Error: new.mcap") else 1
    assert f"format version is 3, and this trocar reads up to {known}. Upgrade trocar." in result.err
    assert not list(tmp_path.glob("lab/out*"))
