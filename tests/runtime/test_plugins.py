"""A lab's own procedure and link, added from outside through entry points."""

import json
import socket
from contextlib import closing

import pytest
from runtime.toy import wait_for

from trocar.core import Action, ActionSpec, InputError, Interface, State
from trocar.core.plugins import PROCEDURES, load
from trocar.formats.recording import Recording
from trocar.runtime import Rig
from trocar.runtime.station import open_station
from trocar.studies.faults.trials import SCENES, Patient, Plan, faults_of, meet_faults


def test_its_procedure_runs_records_and_replays(with_plugin, trocar, tmp_path):
    with_plugin()
    path = tmp_path / "run.mcap"
    assert trocar("demo", "thermal", "--headless", "--fast", "--seconds=6", "--record", path).code == 0
    assert "identical" in trocar("replay", path, "--check").out
    recording = Recording(path)
    assert recording.run.readings["temperature_c"].unit == "°C"
    assert 58 < list(recording.ticks())[-1].outcome.readings["temperature_c"].value < 61
    assert trocar("thermal", "fit", path, 37, "-o", tmp_path / "thermal.json").code == 0


def test_its_command_and_study_are_offered(with_plugin, trocar):
    with_plugin()
    assert "Heat tissue" in trocar("--help").out
    assert 59 < json.loads(trocar("study", "thermal", "--json").out)["hottest_c"] < 60.2


def test_its_link_feeds_a_rig_and_carries_commands(with_plugin, tmp_path):
    with_plugin()
    from trocar_thermal.phantom import rehearsal

    rehearsal(0).calibration.save(tmp_path / "thermal.json")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    rig = {"procedure": "thermal", "calibration": tmp_path / "thermal.json"}
    rig |= {"devices": {"box": {"type": "udp", "port": port}}}
    station = open_station(Rig.parse(rig | {"inputs": {"thermocouple": "box"}, "outputs": {"heater": "box"}}))
    with closing(station.devices) as devices, socket.socket(type=socket.SOCK_DGRAM) as box:
        box.settimeout(30)
        box.sendto(b"thermocouple 41.5", ("127.0.0.1", port))
        station.supervisor.step(0.0, wait_for(lambda: devices.read(0.0)), [Action("enable")])
        outcome = station.supervisor.step(0.02)
        devices.write(0.02, outcome.commands)
        assert (outcome.state, box.recv(100)) == (State.ENABLED, b"heater 1.0")
    assert outcome.readings["temperature_c"].value == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize(
    ("name", "record", "message"),
    [
        ("broken", "no_such_module:RECORD", "no_such_module"),
        ("broken", "trocar_thermal:UDP", "is not a Procedure"),
        ("laser", "trocar_thermal:THERMAL", "Uninstall one"),
    ],
)
def test_a_broken_plugin_explains_itself_and_stops_nothing_else(with_plugin, trocar, name, record, message):
    with_plugin({"trocar.procedures": {name: record}})
    assert "breathing" in trocar("--help").out
    result = trocar(name, "--help")
    assert (result.code, message in result.err) == (2, True)


def test_its_faults_are_injected_and_its_guard_is_missed_when_taken_out(with_plugin, monkeypatch):
    with_plugin()
    monkeypatch.setitem(SCENES, "thermal", load(PROCEDURES["thermal"].faults))
    guard = SCENES["thermal"].guard
    plans = [*map(Plan, faults_of("thermal")), Plan(guard.fault, guard.name)]
    verdicts = meet_faults(Patient("thermal", 0, plans), 0)
    assert [each.without for each in verdicts if each.unsafe or each.unexplained] == [guard.name]


def test_an_action_cannot_take_a_name_of_the_supervisors():
    with pytest.raises(InputError, match="'release' is the supervisor's"):
        Interface({}, {"release": ActionSpec("Let go")})
