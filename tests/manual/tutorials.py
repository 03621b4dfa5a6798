"""Follows a tutorial as its reader would: in an empty folder, with only what the page gives."""

import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack

import plugin
from manual import pages

ATTENDED_S = {"run": 12, "demo": 0.3, "replay": 0.3}
"""How long each command that waits for a person is left open. A run must last until a fix has come."""


def save_files(page, folder):
    """A block whose first line is a comment with a file's name is that file."""
    for block in pages.blocks(page):
        if named := re.match(r"# (\w+\.\w+)\n", block.text):
            (folder / named[1]).write_text(block.text, encoding="utf-8")


def follow(page, folder):
    """Runs each command, and checks it against the text that the page shows under it."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    (copy := folder / page.name).write_text(page.read_text(encoding="utf-8").replace("18946", port), "utf-8")
    save_files(copy, folder)
    environment, printed = os.environ | {"MPLBACKEND": "agg"}, ""
    with ExitStack() as second_terminal:
        for block in pages.blocks(copy):
            if block.language == "text":
                check_shown(block.text, printed)
            if block.language != "sh":
                continue
            printed = ""
            for line in block.text.splitlines():
                if line == "pip install --editable .":
                    environment["PYTHONPATH"] = os.pathsep.join(map(str, install(folder)))
                    continue
                options = {"args": unattended(line), "cwd": folder, "env": environment, "text": True}
                if line.startswith("trocar phantom"):
                    served = second_terminal.enter_context(
                        subprocess.Popen(**options, stdout=subprocess.PIPE)
                    )
                    second_terminal.callback(served.terminate)
                    assert served.stdout.readline(), line
                    continue
                done = subprocess.run(**options, capture_output=True)
                assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
                printed += done.stdout


def unattended(line):
    program, *words = (word.replace("/path/to/trocar", str(pages.ROOT)) for word in shlex.split(line))
    if program == "python":
        return [sys.executable, *words]
    assert program == "trocar", line
    if words[0] in ATTENDED_S and not {"--headless", "--check"} & set(words):
        words += ["--no-browser", "--seconds", str(ATTENDED_S[words[0]])]
    return [sys.executable, "-m", "trocar", *words]


def install(folder):
    """The folders to put on the path, so that the reader's package looks installed."""
    (site := folder / "site").mkdir(exist_ok=True)
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    plugin.register(site, project["entry-points"])
    return [site, folder]


def check_shown(shown, printed):
    """The wording must be the same. The numbers differ between machines."""

    def wording(line):
        return " ".join(re.sub(r"-?\d[\d.]*(e-?\d+)?", "0", line).split())

    lines = [wording(line) for line in printed.splitlines()]
    for line in shown.splitlines():
        assert any(each.startswith(wording(line)) for each in lines), f"{line!r} is not in:\n{printed}"
