"""The page around every panel, in Chromium: hazards 7, 16 and 19."""

import base64
import io
import threading

import numpy as np
from console.bench import wait_until
from console.toy import toy_session
from PIL import Image
from playwright.sync_api import expect

from trocar.console import console_server
from trocar.core.alarms import Alarm, Severity
from trocar.core.errors import InputError
from trocar.procedures import live_procedures

NOTICE = Alarm(Severity.NOTICE, "old", "The calibration is old", "Fit it again")
WARNING = Alarm(Severity.WARNING, "near", "The target is near", "Slow down")
FAULT = Alarm(Severity.FAULT, "force", "The force is too high", "Lift the probe")
COUNT_TONES = """() => {
  window.tones = [];
  const start = OscillatorNode.prototype.start;
  OscillatorNode.prototype.start = function (...given) {
    tones.push(this.frequency.value);
    start.apply(this, given);
  };
}"""


def enable(page):
    """Press until it takes, since a page that is briefly stale on a busy machine ignores Enable."""

    def pressed():
        page.locator("#enable").dispatch_event("click")
        return page.inner_text("#state") == "ENABLED"

    page.click("h1")
    wait_until(pressed)


def test_it_starts_disabled_and_the_buttons_reach_the_device(console, toy):
    page = console(toy)
    expect(page.locator("#label")).to_have_text("SIMULATED")
    expect(page.locator("#streams")).to_contain_text("sensor50 Hz")
    expect(page.locator("#panel")).to_contain_text("1.25  (95% 1.00 to 1.50)")
    expect(page.get_by_text("not a medical device")).to_have_count(1)
    expect(page.locator("#state")).to_have_text("DISABLED")
    for button, state in [
        ("enable", "ENABLED"),
        ("pause", "PAUSED"),
        ("enable", "ENABLED"),
        ("stop", "DISABLED"),
    ]:
        page.click(f"#{button}")
        expect(page.locator("#state")).to_have_text(state)
        wait_until(lambda state=state: toy.phantom.permitted == (state == "ENABLED"))
    page.click("#enable")
    expect(page.locator("#state")).to_have_text("ENABLED")
    page.keyboard.press("Escape")
    expect(page.locator("#state")).to_have_text("DISABLED")
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(name.startswith(page.url) for name in loaded), "it works offline"


def test_an_injected_fault_shows_its_cause_bars_enable_and_says_when_it_has_ended(console, toy):
    page = console(toy)
    enable(page)
    page.get_by_role("button", name="Unplug the sensor").click()
    expect(page.locator("#state")).to_have_text("PAUSED")
    expect(page.locator("#cause")).to_contain_text("'sensor' has gone silent")
    expect(page.locator("#remedy")).to_contain_text("Check its cable")
    expect(page.locator("#streams")).to_contain_text("sensorSTALE")
    expect(page.locator("#streams")).to_contain_text("videonot in use")
    expect(page.locator("#enable")).to_be_disabled()
    expect(page.locator("#outlook")).to_have_text("Enable waits for this to end.")

    toy.supervisor.guide.alarms = [FAULT]
    expect(page.locator("#state")).to_have_text("FAULT")
    toy.supervisor.guide.alarms = []
    expect(page.locator("#outlook")).to_contain_text("This has ended. Enable waits, because: Input 'sensor'")
    page.get_by_role("button", name="Unplug the sensor", pressed=True).click()
    expect(page.locator("#outlook")).to_have_text("This has ended. Press Clear, then Enable.")
    page.click("#clear")
    page.click("#enable")
    expect(page.locator("#state")).to_have_text("ENABLED")


def test_the_worst_alarm_is_shown_and_heard_and_silence_clears_nothing(console, toy):
    page, guide = console(toy), toy.supervisor.guide
    page.evaluate(COUNT_TONES)
    enable(page)
    guide.alarms = [NOTICE]
    expect(page.locator("#cause")).to_have_text(NOTICE.cause)
    assert page.evaluate("tones") == []

    guide.alarms = [NOTICE, WARNING]
    wait_until(lambda: page.evaluate("tones"))
    page.click("#silence")
    expect(page.locator("#silence")).to_have_text("Silenced")

    guide.alarms = [NOTICE, FAULT, WARNING]
    expect(page.locator("#alarm")).to_contain_text(f"FAULT +2 more {FAULT.cause}{FAULT.remedy}")
    page.click("#more")
    expect(page.get_by_text(f"WARNING: {WARNING.cause}")).to_be_visible()
    wait_until(lambda: len(set(page.evaluate("tones"))) == 2)
    page.click("#silence")
    expect(page.locator("#silence")).to_have_text("Silenced")
    heard = page.evaluate("tones")
    guide.alarms = []
    page.wait_for_timeout(2200)  # Longer than a tone's period.
    assert page.evaluate("tones") == heard
    expect(page.locator("#state")).to_have_text("FAULT")
    expect(page.locator("#enable")).to_be_disabled()
    page.dblclick("#clear")
    expect(page.locator("#state")).to_have_text("DISABLED")
    assert toy.actions[-1].name == "clear"


def test_control_passes_when_asked_for_or_when_its_page_closes_and_nothing_resumes(serve, visit, toy):
    address = serve(toy)
    second = visit(address)
    enable(second)
    first = visit(address)
    expect(first.locator("#control")).to_have_text("Watching as page 2: page 1 has control")
    expect(first.get_by_text("Unplug the sensor")).to_have_css("opacity", "0.35")
    first.click("#stop")
    expect(second.locator("#outlook")).to_contain_text("Stopped by page 2")
    enable(second)
    first.click("#ask")
    expect(second.locator("#control")).to_have_text("Page 2 asks for control")
    second.click("#hand_over")
    expect(first.locator("#control")).to_have_text("This page has control")
    expect(first.locator("#state")).to_have_text("PAUSED")

    enable(first)
    first.close()
    expect(second.locator("#control")).to_have_text("This page has control")
    expect(second.locator("#state")).to_have_text("PAUSED")
    expect(second.locator("#cause")).to_contain_text("control was lost")
    assert not toy.phantom.permitted


def test_a_hung_page_loses_control_and_covers_itself(console):
    session = toy_session(lease_s=1.0, poll_s=0.1)
    page = console(session, stale_after_s=0.5)
    enable(page)
    screen, screens = page.context.new_cdp_session(page), []
    screen.on("Page.screencastFrame", lambda frame: screens.append(base64.b64decode(frame["data"])))
    # A blocking request that gets no answer hangs the page for as long as the test needs.
    unanswered = []
    page.route("**/hang", lambda route: unanswered.append(route))
    page.evaluate("""() => void setTimeout(() => {
      const request = new XMLHttpRequest();
      request.open("GET", "hang", false);
      request.send();
    }, 200)""")

    def covered():
        """A screenshot would wait for the page. A screencast's first frame does not."""
        screens.clear()
        screen.send("Page.startScreencast", {"maxWidth": 160})
        wait_until(lambda: screen.send("Browser.getVersion") and screens)
        screen.send("Page.stopScreencast")
        red, _, blue = Image.open(io.BytesIO(screens[-1])).convert("RGB").getpixel((150, 70))
        return unanswered and red > blue

    wait_until(covered)
    wait_until(lambda: session.outcome.operator is None and not session.phantom.permitted)
    unanswered.pop().fulfill()
    expect(page.locator("#control")).to_have_text("This page has control")
    expect(page.locator("#state")).to_have_text("PAUSED")


def test_an_enable_that_waited_out_a_hang_is_dropped_but_a_stop_is_not(console, toy):
    page = console(toy, stale_after_s=0.2)
    expect(page.locator("#enable")).to_be_enabled()
    page.evaluate("""() => {
      const clicks = ["enable", "stop"].map((id) => [document.getElementById(id), new MouseEvent("click")]);
      for (const end = Date.now() + 300; Date.now() < end; );
      for (const [button, click] of clicks) Object.assign(button, {disabled: false}).dispatchEvent(click);
    }""")
    wait_until(lambda: toy.actions)
    assert [action.name for action in toy.actions] == ["stop"]


def test_a_stalled_loop_makes_the_display_stale_until_it_recovers(console, toy):
    page = console(toy, stale_after_s=0.5)
    page.evaluate(COUNT_TONES)
    enable(page)
    toy.poll_s = 0
    expect(page.locator("#stale")).to_contain_text("control loop has stalled")
    expect(page.locator("#stale")).to_have_css("opacity", "1")
    expect(page.locator("#state")).to_have_text("UNKNOWN")
    expect(page.locator("#enable")).to_be_disabled()
    expect(page.locator("#stop")).to_be_enabled()
    wait_until(lambda: page.evaluate("tones"))
    toy.poll_s = 0.04
    expect(page.locator("#stale")).to_have_css("opacity", "0")


def test_a_server_that_stops_answering_makes_the_display_stale(console, toy):
    page, thaw = console(toy, stale_after_s=0.5), threading.Event()
    enable(page)
    toy.poll = lambda: [] if thaw.wait(60) else None
    try:
        expect(page.locator("#stale")).to_contain_text("Nothing is arriving")
        expect(page.locator("#stale")).to_have_css("opacity", "1")
        expect(page.locator("#cause")).to_have_text("Alarms unknown")
    finally:
        thaw.set()


def test_a_run_that_ends_leaves_its_result_or_else_its_reason_on_the_page(visit, toy):
    with console_server(toy, stale_after_s=60) as address:
        page = visit(address)
        expect(page.locator("#state")).to_have_text("DISABLED")
        toy.closed = True
        expect(page.locator("#state")).to_have_text("ENDED")
        expect(page.locator("#stale")).to_have_css("opacity", "0")
        toy.error = "The loop's process died."
    expect(page.locator("#stale")).to_contain_text("The run has ended. The loop's process died.")
    expect(page.locator("#stale")).to_have_css("opacity", "1")


def test_a_panel_that_fails_gives_up_control(console):
    session = toy_session(lease_s=1.0, poll_s=0.1)
    page = console(session)
    enable(page)
    page.evaluate("() => { Number.prototype.toFixed = () => { throw new Error('broken'); }; }")
    expect(page.locator("#stale")).to_contain_text("The display failed: broken")
    wait_until(lambda: session.outcome.operator is None and not session.phantom.permitted)
    assert page.errors.pop().message == "broken"


def test_names_from_files_and_devices_stay_text(console):
    name = "<img src=x id=marked><b>&amp;"
    session = toy_session(name)
    session.run = session.run.model_copy(update={"procedure": name, "faults": {"unplug": name}})
    session.supervisor.guide.readings = {name: name}
    session.supervisor.guide.alarms = [Alarm(Severity.NOTICE, name, name * 100, name)]
    page = console(session)
    for part in ["#procedures", "#streams", "#cause", "#remedy", "#panel", "#rehearsal"]:
        expect(page.locator(part)).to_contain_text(name)
    expect(page.locator("#marked")).to_have_count(0)
    for part in ["#remedy", "#stop"]:
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_a_live_image_is_drawn(console, toy):
    toy.phantom.video = np.zeros((48, 64, 3), np.uint8) + np.uint8([0, 200, 0])
    canvas = console(toy).locator("canvas")
    middle = "(c) => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data]"
    wait_until(lambda: np.allclose(canvas.evaluate(middle), [0, 200, 0, 255], atol=4))


def test_a_held_key_is_a_level_that_never_presses_enable_and_lets_go_with_the_focus(console, toy):
    page = console(toy)
    page.evaluate("""async () => {
      const { holdButton } = await import("./static/widgets.js");
      window.levels = [];
      holdButton("Pedal", "Space", (down) => levels.push(down), new AbortController().signal);
    }""")
    expect(page.locator("#enable")).to_be_enabled()
    page.focus("#enable")
    page.keyboard.press("Space")
    page.keyboard.down("Space")
    page.evaluate("dispatchEvent(new Event('blur'))")
    page.keyboard.down("Space")  # The key repeats.
    page.click("#stop")
    wait_until(lambda: toy.actions)
    assert page.evaluate("levels") == [True, False, True, False]
    assert [action.name for action in toy.actions] == ["stop"]


def test_the_chooser_starts_and_restarts_spares_an_enabled_run_and_explains_a_failure(visit):
    procedure, sessions = live_procedures()[0], []

    def start(name):
        if len(sessions) == 2:
            raise InputError("the phantom is broken")
        sessions.append(toy_session(f"run-{len(sessions)}-of-{name}"))
        sessions[-1].run = sessions[-1].run.model_copy(update={"procedure": name})
        return sessions[-1]

    with console_server(None, start=start, stale_after_s=90) as address:
        page = visit(address)
        expect(page.locator(".choices button")).to_have_count(len(live_procedures()))
        page.locator(".choices button").first.click()
        expect(page.locator("#streams")).to_contain_text(f"run-0-of-{procedure}")
        page.locator("#procedures button").first.click()
        enable(page)
        expect(page.locator("#restart")).to_be_disabled()
        page.evaluate("Object.assign(document.getElementById('restart'), {disabled: false}).click()")
        page.click("#stop")
        wait_until(lambda: sessions[0].actions[-1].name == "stop")
        assert [session.closed for session in sessions] == [False]
        page.click("#restart")
        expect(page.locator("#streams")).to_contain_text(f"run-1-of-{procedure}")
        assert [session.closed for session in sessions] == [True, False]
        page.locator("#procedures button").last.click()
        expect(page.locator("#panel")).to_contain_text("the phantom is broken")
    assert sessions[1].closed
