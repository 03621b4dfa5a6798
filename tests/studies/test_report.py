import json

import pytest
from runtime import toy

from trocar.formats.recording import Label
from trocar.formats.report import Plot, Report
from trocar.runtime.loop import simulate


@pytest.mark.parametrize(
    ("limits", "labels"), [((0.005, 200), {"0.01", "1", "100"}), ((0.15, 0.7), {"0.2", "0.3", "0.6"})]
)
def test_a_log_axis_is_labelled_in_plain_numbers(tmp_path, limits, labels):
    drawn = []
    plot = Plot("", lambda figure: drawn.append(figure.add_subplot(yscale="log", ylim=limits)))
    Report("", "simulated", {}, plots=[plot]).save_html(tmp_path / "page.html")
    shown = {label.get_text() for label in drawn[0].get_yticklabels(which="both")}
    assert labels <= shown
    assert "0.7" not in shown and not any("$" in label for label in shown)


@pytest.mark.parametrize(("label", "evidence"), [(Label.SIMULATED, "simulated"), (Label.LIVE, "your data")])
def test_results_from_a_recording_of_a_simulator_say_so(trocar, tmp_path, label, evidence):
    ticks = simulate(toy.Guide(), toy.Phantom(), 15.0)
    path = toy.write_recording(tmp_path / "run.mcap", ticks, toy.RUN.model_copy(update={"label": label}))
    for command in (
        ["inspect", path],
        ["export", path, "-o", tmp_path / "run.igs.mha"],
        ["breathing", "forecast", f"{path}:fix", "--horizon", 0.1, "-o", tmp_path / "ahead.csv"],
    ):
        assert json.loads(trocar(*command, "--json").out)["evidence"] == evidence
