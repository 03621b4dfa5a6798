"""Rig files and their devices, opened in this process."""

import socket
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from runtime import toy

from trocar.core.alarms import Severity
from trocar.core.errors import InputError
from trocar.core.ports import ON, Input
from trocar.core.samples import Kind
from trocar.core.supervisor import Supervisor
from trocar.links import LinkStatus, Wiring
from trocar.links.igtl import Message, Sensor, Server
from trocar.phantoms import rehearse
from trocar.runtime import Rig
from trocar.runtime.devices import PATIENCE_S, Devices
from trocar.runtime.station import open_station
from trocar.runtime.wiring import by_own_name

RIG = """
procedure = "breathing"
calibration = "patients/Jones/calibration.json"
[settings]
tolerance_mm = 4.0
[devices.tracker]
type = "igtl"
role = "server"
port = 0
[inputs]
surrogate = "tracker:Hub"
fix = { device = "tracker", name = "Lesion" }
[outputs]
gate = "tracker:Gate"
"""
FILE = '[devices.old]\ntype = "file"\npath = "patients/Jones/old.mcap"\n'
VIDEO = '[devices.old]\ntype = "video"\nsource = "patients/Jones/old.avi"\n'
PHANTOM = '[devices.old]\ntype = "phantom"\n'


@pytest.fixture(scope="module")
def calibration():
    return rehearse("breathing").calibration


@pytest.fixture
def rig(tmp_path, calibration):
    """Writes RIG with some text replaced and some added."""
    calibration.save(tmp_path / "patients/Jones/calibration.json")
    (tmp_path / "patients/Jones/old.avi").touch()

    def write(old="", new="", more=""):
        assert old in RIG
        (tmp_path / "rig.toml").write_text(RIG.replace(old, new, 1) + more)
        return tmp_path / "rig.toml"

    return write


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"tracker:Hub"', '["tracker:A", "tracker:B"]', 'inputs.surrogate: a route is "DEVICE:NAME"'),
        ("fix =", "time_s =", "an input cannot be called 'time_s'"),
        ("procedure =", "procedur =", "Did you mean 'procedure'?"),
        (
            '"breathing"',
            '"breating"',
            "procedure: there is no procedure 'breating'. Did you mean 'breathing'?",
        ),
        (
            '"igtl"',
            '"IGTLink"',
            "devices.tracker.type: there is no type of device 'IGTLink'. Choose from: pha",
        ),
        ("port =", "prot =", "devices.tracker: there is no setting 'prot'. Did you mean 'port'?"),
        ("port = 0", "port = 70000", "devices.tracker.port: input should be less than or equal to 65535"),
        (
            "tracker:Hub",
            "traker:Hub",
            "inputs.surrogate: there is no device 'traker'. Did you mean 'tracker'?",
        ),
        ("name =", "nane =", "inputs.fix: there is no setting 'nane'. Did you mean 'name'?"),
        ("fix =", "fixx =", "inputs.fixx: there is no input 'fixx'. Did you mean 'fix'?"),
        ('"Lesion"', '"Lesion", kind = "pose"', "inputs.fix: breathing takes this as kind 'point'"),
        ("\ngate =", "\ngait =", "Choose from: target, gate, state, alarm"),
        ("tolerance_mm", "tolerence_mm", "settings: there is no setting 'tolerence_mm'. Did you mean"),
        ('surrogate = "tracker:Hub"', "", "inputs: breathing needs the orientation input 'surrogate'"),
        ("calibration = ", "# ", "To record the data for that"),
        ("procedure = ", "# ", "procedure: none is named"),
        ("procedure = ", "version = 2\nprocedure = ", "Upgrade trocar"),
        ('"igtl"', "igtl", "not valid TOML: Invalid value (at line 7, column 8)"),
        ("[outputs]", '[operator]\nenabel = "tracker:Pedal"\n[outputs]', "Did you mean 'enable'?"),
        (
            "[outputs]",
            '[operator]\nenable = "tracker:Pedal"\nactions = { entri = "tracker:Mark" }\n[outputs]',
            "operator.actions: there is no action for a switch 'entri'. Did you mean 'entry'?",
        ),
    ],
)
def test_a_mistake_gets_its_place_and_the_valid_choices(rig, old, new, message):
    path = rig(old, new)
    with pytest.raises(InputError) as refusal:
        open_station(Rig.load(path))
    assert str(refusal.value).startswith(str(path))
    assert message in str(refusal.value)


def test_a_rig_saved_by_notepad_is_the_same_rig(rig):
    path = rig()
    plain = Rig.load(path)
    path.write_bytes(RIG.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Rig.load(path) == plain


def test_another_procedures_calibration_is_refused(rig):
    with pytest.raises(InputError, match="this calibration is for 'breathing'"):
        open_station(Rig.load(rig('"breathing"', '"laser"')))


@pytest.mark.parametrize("device", [FILE, VIDEO, PHANTOM])
def test_replayed_or_simulated_data_can_never_drive_a_device(rig, device):
    with pytest.raises(
        InputError, match=r"outputs\.gate: a device may not be driven by replayed or simulated"
    ):
        Rig.load(rig("tracker:Hub", "old:surrogate", device))


def test_a_recording_cannot_be_the_operator(rig):
    with pytest.raises(InputError, match="cannot be the operator"):
        Rig.load(rig(more=FILE + '[operator]\nenable = "old:pedal"'))


@pytest.mark.parametrize(
    ("first", "more", "label"),
    [
        ("", "", "LIVE"),
        ("simulated = true", "", "SIMULATED"),
        ("", PHANTOM, "SIMULATED"),
        ("", FILE, "REPLAY"),
        ("", VIDEO, "REPLAY"),
        ("", '[devices.camera]\ntype = "video"\nsource = "/dev/video2"', "LIVE"),
    ],
)
def test_the_label_says_where_the_data_come_from(rig, first, more, label):
    assert Rig.load(rig("", first, more)).label == label


def test_no_folder_or_comment_reaches_the_recording(rig):
    toy.write_recording(rig().parent / "patients/Jones/old.mcap")
    station = open_station(Rig.load(rig(more=f"{FILE}# Mr Jones")))
    station.devices.close()
    assert station.run.rig["devices"]["old"]["path"] == "old.mcap"
    assert "Jones" not in station.run.model_dump_json()


def test_a_tilde_that_names_no_user_is_part_of_a_name(rig):
    assert Rig.load(rig()).beside(Path("~draft.json")) == rig().with_name("~draft.json")


def test_no_folder_in_a_setting_reaches_the_recording(rig):
    assert "Jones" not in str(Rig.load(rig("tolerance_mm = 4.0", 'path = "Jones/a.csv"')).without_folders())


def test_nothing_but_an_operator_enables_a_live_device(rig, trocar):
    station = open_station(Rig.load(rig()), scripted=True)
    station.devices.close()
    assert station.script is None
    result = trocar("run", rig(), "--headless", "--seconds", 0)
    assert (result.code, "a headless run needs a switch" in result.err) == (2, True)


def test_a_port_that_is_taken_is_reported_with_its_device(rig, trocar):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = trocar("run", rig("port = 0", f"port = {taken.getsockname()[1]}"), "--no-browser")
    assert (result.code, "rig.toml, devices.tracker: " in result.err) == (2, True)
    assert not (rig().parent / "runs").exists()


def test_a_silent_input_gets_the_names_that_were_heard(rig):
    with closing(Server("127.0.0.1", 0)) as tracker:
        station = open_station(Rig.load(rig('role = "server"\nport = 0', f"port = {tracker.port}")))
        now = PATIENCE_S

        def top_alarm_with_names():
            nonlocal now
            now += 0.1
            tracker.poll()
            tracker.send(Message("Hubb", Sensor(np.eye(4)[0])))
            samples = station.devices.read(now)
            top = station.supervisor.step(now, samples, (), station.devices.alarms(now)).alarms[0]
            return "Hubb" in top.cause and top

        with closing(station.devices):
            alarm = toy.wait_for(top_alarm_with_names, 20)
    assert "nothing named 'Hub' from 'tracker'" in alarm.cause
    assert "which sends: Hubb (SENSOR)" in alarm.cause
    assert "Did you mean 'Hubb'?" in alarm.remedy


def fake_link(connected=True, write=None):
    written = []
    return SimpleNamespace(
        written=written,
        write=write or (lambda now, commands: written.append(commands)),
        status=lambda: LinkStatus("here", connected, {}, {}),
    )


def devices_of(**links):
    wirings = dict.fromkeys(links, Wiring(writes=by_own_name(toy.Guide.outputs)))
    return Devices(wirings, links, None, Supervisor(toy.Guide()).safe_commands)


def test_a_device_that_fails_is_a_fault_and_the_others_still_get_their_commands():
    sound = fake_link()
    devices = devices_of(broken=fake_link(write=lambda now, commands: 1 / 0), sound=sound)
    devices.write(0.0, {"power": ON})
    assert sound.written == [{"state": "disabled", "alarm": "", "power": ON}]
    assert [alarm[:2] for alarm in devices.alarms(0.0)] == [(Severity.FAULT, "device:broken")]


def test_a_commanded_device_that_is_away_pauses_the_procedure():
    alarms = devices_of(robot=fake_link(connected=False)).alarms(0.0)
    assert [alarm[:2] for alarm in alarms] == [(Severity.PAUSE, "away:robot")]


def test_a_viewer_that_is_away_does_not(rig):
    station = open_station(Rig.load(rig('"tracker:Gate"', '{ device = "tracker", optional = true }')))
    with closing(station.devices):
        assert station.devices.alarms(0.0) == []


@pytest.mark.parametrize(("simulated", "codes"), [(False, ["waiting:goal"]), (True, [])])
def test_an_optional_input_that_is_never_sent_is_reported_unless_a_phantom_is_served(simulated, codes):
    link = SimpleNamespace(status=lambda: LinkStatus("bench", True, {}, {}, ""))
    wiring = Wiring(by_own_name([Input(name="goal", kind=Kind.POINT, required=False)]), [])
    alarms = Devices({"bench": wiring}, {"bench": link}, None, {}, simulated).alarms(3.0)
    assert [alarm.code for alarm in alarms] == codes
