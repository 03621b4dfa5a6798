"""Take console.png from the running breathing demo. Needs Playwright, and `chromium` on PATH."""

import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from trocar.console import console_server
from trocar.runtime import start_demo

TRACE_S = 20

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        with console_server(start_demo("breathing"), start=start_demo) as address:
            page.goto(address)
            expect(page.locator("#cause")).to_have_text("No alarms", timeout=30_000)
            page.click("#enable")
            for key, held_ms in (("d", 2200), ("s", 1500)):  # The needle starts askew.
                page.keyboard.press(key, delay=held_ms)
            page.mouse.move(0, 0)
            page.wait_for_timeout(TRACE_S * 1000)
            for word in ("WAIT", "INSERT"):  # So that the gate has only just opened.
                page.wait_for_selector(f".verdict strong:text-is('{word}')")
            page.screenshot(path=Path(__file__).with_name("console.png"))
