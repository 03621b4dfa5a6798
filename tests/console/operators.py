"""A person at the console of each procedure, who has only the page's controls and does what it says."""

import math
import re

from console.bench import catch_up, heard

from trocar.core.alarms import Severity
from trocar.procedures.resection.stages import Stage

DISABLED = "disabled"
_LOOK = """() => {
  const usable = (part) => [...document.querySelectorAll(`${part} button:enabled`)]
    .filter((button) => button.checkVisibility() && button.role !== "switch")
    .map((button) => button.firstChild.textContent);
  const said = document.querySelectorAll("#remedy, #others, .verdict .note");
  const lit = document.querySelectorAll("[data-fault][aria-pressed=true]");
  return {
    said: [...said].map((part) => part.textContent).join(". "),
    lit: [...lit].map((button) => button.dataset.fault),
    panel: usable("#panel"),
    supervisor: usable("#supervisor"),
  };
}"""


class Operator:
    """The clock is stopped while they look and click, so the load on the machine changes nothing."""

    steps = ()
    """Those at which a fault can be met while enabled."""
    noticed_s, glance_s, patience_s = 3.0, 1.5, 60.0

    def __init__(self, page, session):
        self.page, self.session = page, session
        self.wanted, self.is_pedal_down = None, False

    @property
    def readings(self):
        return self.session.outcome.readings

    def is_at(self, step):
        raise NotImplementedError

    def is_past(self, step):
        """Whether only a new run comes to it."""
        return False

    def is_at_work(self):
        raise NotImplementedError

    @property
    def is_calm(self):
        return all(alarm.severity is Severity.NOTICE for alarm in self.session.outcome.alarms)

    def carry_on(self, seen):
        """What the procedure's ordinary course asks of a person."""

    def click(self, locator):
        with heard(self.session):
            locator.click()

    def press(self, text):
        self.click(self.page.get_by_role("button", name=text, exact=True))

    def pedal(self, down):
        if down != self.is_pedal_down:
            with heard(self.session):
                (self.page.keyboard.down if down else self.page.keyboard.up)("Space")
        self.is_pedal_down = down

    def meet(self, fault, step):
        if step == DISABLED:
            self.click(self.page.locator("#stop"))
            self.session.let_pass(self.noticed_s)
        else:
            self.wanted = step
            self.work_until(lambda: self.is_at(step), f"reach {step} before {fault}")
        self.click(self.page.locator(f"[data-fault='{fault}']"))
        self.wanted = None
        self.session.let_pass(self.noticed_s)
        catch_up(self.page, self.session)

    def recover(self):
        self.work_until(self.is_at_work, "get back to work")

    def work_until(self, goal, purpose):
        session, deadline_s = self.session, self.session.now + self.patience_s

        def is_done():
            is_on = session.outcome.state == "enabled" or self.wanted == "review"
            return is_on and not session.phantom.injected and goal()

        while not is_done():
            catch_up(self.page, session)
            seen = self.page.evaluate(_LOOK)
            assert session.now < deadline_s, f"cannot {purpose}: {self.page.inner_text('#alarm')} {seen}"
            self._respond(seen)
            until_s = session.now + (0.1 if "Clear" in seen["supervisor"] else self.glance_s)
            session.stop_clock(lambda until_s=until_s: is_done() or session.now >= until_s)
        catch_up(self.page, session)

    def _respond(self, seen):
        for fault in seen["lit"]:
            self.click(self.page.locator(f"[data-fault='{fault}']"))
        for text in seen["panel"]:
            if re.search(rf"[Pp]ress {re.escape(text)}\b", seen["said"]):
                self.press(text)
        self.carry_on(seen)
        for text in {"Clear", "Enable"}.intersection(seen["supervisor"]):
            self.press(text)


class Breathing(Operator):
    steps = ("inhaling", "exhaling")
    noticed_s = 5.0

    def is_at(self, step):
        return self.readings["breathing"] == step

    def is_at_work(self):
        """The target has its bound, and only the phase of the breath or the needle's aim closes the gate."""
        is_sure = self.readings["miss_mm"].value is not None and "fix" not in self.readings["gate_reason"]
        return is_sure and not self.session.outcome.alarms

    def carry_on(self, seen):
        if re.search(r"[Tt]ake (a )?fix", seen["said"]):
            self.press("Take a fix")


class Scan(Operator):
    steps = ("hover", "approach", "load", "zero", "touch", "press", "hands-on", "sweep")
    noticed_s = 1.5

    def is_at(self, step):
        return self.readings["phase"] == step

    def is_at_work(self):
        is_pressing = abs(self.session.phantom.truth()["force_n"] - self.readings["set_force_n"]) < 0.2
        return self.readings["phase"] in ("press", "hands-on", "sweep") and is_pressing

    def carry_on(self, seen):
        by_mode = self.wanted in ("hover", "touch", "press", "hands-on")
        mode = self.wanted if by_mode else "sweep"
        if self.wanted in ("approach", "load") and self.readings["phase"] not in ("hover", "approach"):
            mode = "hover"
        if self.readings["mode"] != mode:
            self.press(mode.capitalize())


class Laser(Operator):
    steps = ("ready", "firing")
    noticed_s, glance_s = 1.0, 0.5

    def is_at(self, step):
        return self.is_at_work() if step == "firing" else self.is_calm and not self.is_pedal_down

    def is_at_work(self):
        is_cutting = self.readings["firing"] and self.session.phantom.truth()["emitting"]
        return is_cutting and self.is_calm and self.readings["beam_on_s"] < 1

    def carry_on(self, seen):
        if self.is_pedal_down:
            self.pedal(False)
        elif self.readings["beam_on_s"]:
            self.press("New site")
        elif self.session.outcome.state == "enabled" and self.wanted != "ready":
            self.pedal(True)


class Tendon(Operator):
    steps = ("following", "teleoperating")
    noticed_s = 4.0

    def is_at(self, step):
        is_on_path = (self.readings.get("error_mm") or math.inf) < 1
        return self.is_calm and is_on_path and self.readings["teleoperating"] == (step == "teleoperating")

    def is_at_work(self):
        """The true tip is where it is wanted, on the move."""
        wanted_mm, true_mm = self.readings.get("wanted_mm"), self.session.phantom.truth()["tip_mm"]
        return self.is_at("following") and math.dist(wanted_mm, true_mm) < 1

    def carry_on(self, seen):
        if self.readings["teleoperating"] != (self.wanted == "teleoperating"):
            self.click(self.page.get_by_role("switch", name="Teleoperate"))


class Vein(Operator):
    steps = ("place", "land", "confirm", "align", "insert", "check", "draw", "withdraw")
    noticed_s, glance_s, patience_s = 1.5, 1.0, 90.0

    def is_at(self, step):
        return self.readings.get("step") == step

    def is_at_work(self):
        return self.is_at("draw") and self.is_calm

    def carry_on(self, seen):
        if self.is_at("done") or ("Another needle" in seen["panel"] and self.wanted):
            self.press("Next patient")


class Resection(Operator):
    steps = ("scan", "review", "measure", "cut")
    patience_s = 120.0

    def is_at(self, step):
        return self.readings.get("stage") == step and (step != "cut" or self.readings["firing"])

    def is_past(self, step):
        stages = [stage.word for stage in Stage]
        return step != DISABLED and stages.index(self.readings["stage"]) > stages.index(step)

    def is_at_work(self):
        is_scanning = self.readings["stage"] == "scan" and self.readings["scan.phase"] == "sweep"
        return self.is_calm and (is_scanning or self.is_at("cut"))

    def carry_on(self, seen):
        self.pedal(self.readings["stage"] == "cut" and self.session.outcome.state == "enabled")


OPERATORS = {each.__name__.lower(): each for each in (Breathing, Laser, Resection, Scan, Tendon, Vein)}
