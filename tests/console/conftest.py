"""Fixtures for testing pages in headless Chromium."""

import shutil
from contextlib import ExitStack

import pytest
from console.toy import toy_session
from playwright.sync_api import expect, sync_playwright

from trocar.console import console_server

PATIENCE_MS = 90_000
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """`visit(address) -> Page`. A script error that is left in `page.errors` fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 810})
    context.set_default_timeout(PATIENCE_MS)
    errors = []

    def open_page(address):
        page = context.new_page()
        page.errors = errors
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not errors


@pytest.fixture
def toy():
    return toy_session()


@pytest.fixture
def serve():
    """`serve(session, **options) -> address`. Unless asked, a busy machine's delays do not count as stale."""
    with ExitStack() as servers:
        yield lambda session, **options: servers.enter_context(
            console_server(session, **{"stale_after_s": PATIENCE_MS / 1000, **options})
        )


@pytest.fixture
def console(serve, visit):
    """`console(session) -> Page`"""
    return lambda session, **options: visit(serve(session, **options))
