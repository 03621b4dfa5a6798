"""A plug-in's own panel, alone and beside another guide's."""

from console.bench import Bench, wait_until
from playwright.sync_api import expect

from trocar.core import State
from trocar.runtime import Rig
from trocar.runtime.station import open_station


def test_a_typed_limit_holds_the_heater_until_it_is_in_force(with_plugin, console):
    with_plugin()
    bench = Bench.rehearsing("thermal", poll_s=0.02)
    page = console(bench)
    page.click("#enable")
    wait_until(lambda: bench.outcome.commands["heater"][0])
    expect(page.locator(".readout .unit")).to_have_text("°C")
    page.get_by_label("Limit").fill("80")
    expect(page.locator("#cause")).to_contain_text("'Limit' is not in force")
    assert not bench.outcome.commands["heater"][0]
    page.keyboard.press("Enter")
    wait_until(lambda: bench.outcome.readings["limit_c"] == 80 and bench.outcome.commands["heater"][0])
    page.get_by_label("Limit").fill("500")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Limit")).to_have_value("80")
    expect(page.locator("#cause")).to_contain_text("90")
    assert bench.outcome.state is State.ENABLED


def test_each_guide_of_a_rig_has_a_tab_that_acts_on_it_alone(with_plugin, console):
    with_plugin()
    guides = {name: {"procedure": "thermal"} for name in ("near", "far")}
    station = open_station(Rig.parse({"guides": guides, "devices": {"bench": {"type": "phantom"}}}))
    bench = Bench(station.supervisor.guide, station.devices._phantom)
    bench.run = station.run
    page = console(bench)
    page.get_by_role("button", name="Far", exact=True).click()
    page.locator("input:visible").fill("70")
    page.keyboard.press("Enter")
    wait_until(lambda: bench.outcome.readings["far.limit_c"] == 70)
    assert bench.outcome.readings["near.limit_c"] == 60
