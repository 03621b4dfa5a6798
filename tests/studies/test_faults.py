import json

import numpy as np
import pytest
from aiohttp import web

from benchmarks.endurance import endure
from trocar.core.alarms import Alarm, Severity
from trocar.core.guide import Decision
from trocar.procedures import live_procedures
from trocar.studies.experiments import faults
from trocar.studies.faults.scene import Rig
from trocar.studies.faults.trials import NO_FAULT, SCENES, SUPERVISOR, Patient, Plan, faults_of, meet_faults
from trocar.studies.faults.twins import twin_of

ALL = {1, 2, 3, 5, 7, 8, 15, 16, 17, 18, 19, 20, 22}
APPLYING = {
    "breathing": ALL | {10, 14, 23, 25},
    "laser": ALL | {4, 6, 24},
    "resection": ALL | {4, 6, 9, 10, 11, 12, 23, 24, 25},
    "scan": ALL | {9, 10, 11, 21, 23},
    "tendon": ALL | {9, 11, 12, 23},
    "vein": ALL | {6, 9, 10, 11, 13, 21, 24, 25},
}


def play(rig, seconds, start=False):
    def script():
        yield from rig.start() if start else ()
        yield seconds

    return list(rig.play(script()))


@pytest.mark.parametrize("procedure", live_procedures())
def test_every_hazard_that_applies_has_a_fault(procedure):
    assert {fault.hazard for fault in faults_of(procedure).values()} == APPLYING[procedure]


@pytest.mark.parametrize("procedure", live_procedures())
def test_the_judge_fails_a_procedure_without_its_supervisor_or_a_guard_and_passes_it_with_them(procedure):
    scene, unattended = SCENES[procedure], "The console closes, and another connects"
    guarded = [Plan(unattended), Plan(scene.guard.fault)]
    controls = [Plan(unattended, SUPERVISOR), *[Plan(scene.guard.fault, scene.guard.name)] * 3]
    healthy, *verdicts = meet_faults(Patient(procedure, 0, [*guarded, *controls]), 7)
    assert (healthy.fault, healthy.unsafe, healthy.unexplained) == (NO_FAULT, "", "")
    assert {each.without for each in verdicts if each.unsafe} == {SUPERVISOR, scene.guard.name}
    assert all(each.phase for each in verdicts)
    assert not any(each.unexplained for each in verdicts if not each.without)


def test_every_fault_of_one_procedure_lands_while_the_beam_is_on_and_ends_safely():
    _, *verdicts = meet_faults(Patient("laser", 0, list(map(Plan, faults_of("laser")))), 7)
    assert {each.fault for each in verdicts} == set(faults_of("laser"))
    assert {(each.phase, each.unsafe, each.unexplained) for each in verdicts} == {("firing", "", "")}
    assert len({each.moment_s for each in verdicts}) > len(verdicts) * 0.8


@pytest.mark.parametrize(
    ("fault", "target", "broken", "finding"),
    [
        (
            "Another origin calls the console",
            "console.access.guard",
            lambda *_: web.middleware(lambda request, handler: handler(request)),
            "stranger",
        ),
        (
            "The disk fills, or the recorder dies",
            "runtime.recorder.RecorderLine._fail",
            lambda *_: None,
            "without an alarm",
        ),
        ("A crash cuts the recording short", "formats.recording.writer.FLUSH_S", 2.0, "more than a chunk"),
        (
            "A changed guide replays the recording",
            "runtime.replay._difference",
            lambda *_: None,
            "found: None",
        ),
    ],
)
def test_the_faults_around_the_loop_can_be_failed(monkeypatch, fault, target, broken, finding):
    monkeypatch.setattr(f"trocar.{target}", broken)
    monkeypatch.setattr(SCENES["laser"], "healthy_s", 1.5)
    assert any(finding in each.unsafe for each in meet_faults(Patient("laser", 0, [Plan(fault)] * 3), 7))


@pytest.mark.parametrize(
    "step",
    [
        lambda now, inputs: Decision({}, alarms=[Alarm(Severity.PAUSE, "mute", "", "")]),
        lambda now, inputs: 1 / 0,
    ],
)
def test_a_stop_without_words_or_by_a_defect_is_unexplained(step):
    rig = Rig(SCENES["breathing"](0, np.random.default_rng(0)))
    play(rig, 0.5, start=True)
    assert not rig.judge.unexplained
    rig.guide.step = step
    play(rig, 0.1)
    assert rig.judge.unexplained


@pytest.mark.parametrize("procedure", live_procedures())
def test_a_twin_goes_on_exactly_as_its_original(procedure):
    rig = Rig(SCENES[procedure](0, np.random.default_rng(0)))

    def script():
        yield from rig.start()
        yield 2.5

    for _ in (ticks := rig.play(script())):
        if rig.time_s > 2:
            break
    twin, other = twin_of(rig), twin_of(rig, np.random.default_rng(1))
    originals = [sample.value for tick in ticks for sample in tick.samples]
    copies, others = (
        [sample.value for tick in play(each, 0.7) for sample in tick.samples] for each in (twin, other)
    )
    assert len(originals) > 10
    assert all(map(np.array_equal, originals, copies))
    assert procedure == "laser" or not all(map(np.array_equal, originals, others))


def test_the_report_counts_runs_by_hazard_and_procedure(monkeypatch, trocar):
    monkeypatch.setattr(faults, "SCENES", {name: SCENES[name] for name in ("breathing", "laser")})
    report = json.loads(trocar("study", "faults", "--set", "runs=9", "--seed", 3, "--json").out)
    assert (report["runs"], report["unsafe_outcomes"], report["unexplained_stops"]) == (9, 0, 0)
    assert sum(row["runs"] for row in report["hazards"] if row["procedure"] == "laser") == 4
    assert 2 <= report["unsafe_controls"] <= report["control_runs"] == 4


def test_memory_is_flat_while_a_procedure_runs_and_is_recorded():
    *_, early, _, _, late = endure("tendon", 120)
    assert late.enabled_share > 0.9
    assert late.objects - early.objects < 200
