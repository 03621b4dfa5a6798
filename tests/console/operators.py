"""A person at the console of each procedure, who has only the page's controls and does what it says."""

import re

from console.bench import catch_up, heard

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
    """Those at which a fault can be met."""
    noticed_s, glance_s, patience_s = 3.0, 1.5, 60.0

    def __init__(self, page, session):
        self.page, self.session = page, session
        self.wanted = None

    @property
    def readings(self):
        return self.session.outcome.readings

    def is_at(self, step):
        raise NotImplementedError

    def is_at_work(self):
        return self.is_at(self.steps[-1])

    def carry_on(self, seen):
        """What the procedure's ordinary course asks of a person."""

    def click(self, locator):
        with heard(self.session):
            locator.click()

    def press(self, text):
        self.click(self.page.get_by_role("button", name=text, exact=True))

    def meet(self, fault, step):
        self.wanted = step
        self.work_until(lambda: self.is_at(step), f"reach {step} before {fault}")
        self.click(self.page.locator(f"[data-fault='{fault}']"))
        self.wanted = None
        self.session.let_pass(self.noticed_s)
        self.work_until(self.is_at_work, f"get back to work after {fault} at {step}")

    def work_until(self, goal, purpose):
        session, deadline_s = self.session, self.session.now + self.patience_s

        def is_done():
            outcome = session.outcome
            return outcome.state == "enabled" and not getattr(session.phantom, "injected", ()) and goal()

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
        if self.wanted in ("approach", "load") and self.readings["phase"] != "hover":
            mode = "hover"
        if self.readings["mode"] != mode:
            self.press(mode.capitalize())


OPERATORS = {"breathing": Breathing, "scan": Scan}
