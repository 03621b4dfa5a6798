"""Runs the manual. docs/reference/architecture.md says what a new page needs."""

import re
import runpy
import shutil
import tomllib
from functools import partial
from pathlib import Path

import pytest
import typer
from manual import inputs, pages

from trocar import console
from trocar.cli.app import command_app
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.procedures import build_guide, live_procedures
from trocar.runtime import Rig
from trocar.runtime.guides import Listener
from trocar.runtime.wiring import wire
from trocar.studies.runner import studies

ONLY_PARSED = {
    *("study", "light train", "vein train", "vein reproduce"),  # These take minutes.
    *("laser measure", "laser trial", "tendon collect", "view"),  # These wait for a person.
    "resection fit",  # Its files must be of one rig, as in tests/resection/test_fit.py.
}
SHORTER = {"scan simulate": ["--radius", "6"]}
WRITTEN_BY = ("-o", "--record", "--rig", "--report")
NAMES = {"study": studies(), "demo": live_procedures(), "phantom": live_procedures()}


def each(files):
    return pytest.mark.parametrize("page", files, ids=lambda page: page.stem)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return tmp_path_factory.mktemp("made")


@pytest.fixture
def supply(made, tmp_path, monkeypatch):
    """Puts into an empty working folder each of these files that has a maker."""
    monkeypatch.chdir(tmp_path)

    def put(names):
        for name in (re.split("[@:]", word)[0].rstrip("/") for word in names):
            if make := inputs.maker_of(name):
                for folder in (made, tmp_path):
                    (folder / name).parent.mkdir(exist_ok=True)
                if not (made / name).exists():
                    make(made / name)
                copy = partial(shutil.copytree, dirs_exist_ok=True) if (made / name).is_dir() else shutil.copy
                copy(made / name, name)

    return put


def find(words):
    """The command's name, its parser, and the words that are left for it."""
    name, *rest = words
    parser = typer.main.get_command(command_app(name))
    if hasattr(parser, "commands") and rest:
        name, parser, rest = f"{name} {rest[0]}", parser.commands[rest[0]], rest[1:]
    if name in NAMES and rest and rest[0].islower() and not rest[0].startswith("-"):
        assert rest[0] in NAMES[name]
    return name, parser, rest


def options_of(parser):
    return {"--help", *(option for each in parser.params for option in (*each.opts, *each.secondary_opts))}


@each(pages.PAGES + pages.CARDS)
def test_commands_within_sentences_exist_with_their_options(page):
    for words in pages.mentions(page):
        if words[0].islower() and not words[0].startswith("-") and words[1:2] != ["..."]:
            _, parser, rest = find(words)
            assert {word for word in rest if re.match("--?[a-z]", word)} <= options_of(parser), words


@each(pages.PAGES)
def test_commands_in_blocks_parse(page):
    for words in (words for block in pages.blocks(page) for words in pages.commands(block)):
        name, parser, rest = find(["laser" if word == "touch" else word for word in words])  # A tutorial's.
        parser.make_context(name, rest)


@each(pages.GIVEN_INPUTS)
def test_commands_run_in_the_order_of_the_page(page, trocar, supply):
    for words in (words for block in pages.blocks(page) for words in pages.commands(block)):
        name, parser, rest = find(words)
        if name in ONLY_PARSED:
            continue
        supply(word for before, word in zip(["", *rest], rest, strict=False) if before not in WRITTEN_BY)
        brief = ["--seconds", "0.3", "--port", "0"] * ({"--seconds", "--port"} <= options_of(parser))
        unseen = ["--no-browser"] * ("--browser" in options_of(parser))
        result = trocar(*words, *brief, *unseen, *SHORTER.get(name, ()))
        assert result.code == 0, f"trocar {' '.join(words)}\n{result.err}Does tests/manual/inputs.py make it?"
        if "--rig" in rest:
            check_wiring(Rig.load(rest[rest.index("--rig") + 1]))


@each(pages.GIVEN_INPUTS)
def test_python_blocks_run(page, supply, monkeypatch):
    monkeypatch.setattr(console, "show", partial(console.show, open_browser=False, seconds=0.3))
    for block in pages.blocks(page):
        if block.language == "python":
            supply(
                set(re.findall(r'"([\w./-]+\.\w+)"', block.text))
                - set(re.findall('record="(.*?)"', block.text))
            )
            Path("block.py").write_text(block.text)
            runpy.run_path(str(Path("block.py").resolve()), inputs.VARIABLES, "__main__")


@each(pages.GIVEN_INPUTS)
def test_rig_files_are_valid_and_those_without_hardware_run(page, trocar, supply, made):
    for block in pages.blocks(page):
        if block.language != "toml":
            continue
        content, refusals = tomllib.loads(block.text), []
        supply(str(value) for device in content.get("devices", {}).values() for value in device.values())
        for procedure in [content["procedure"]] if "procedure" in content else [None, *live_procedures()]:
            try:
                check_wiring(rig := completed(content, procedure, made))
                break
            except InputError as error:
                refusals.append(f"As {procedure}: {error}")
        else:
            pytest.fail("\n".join([block.text, *refusals]))
        if not rig.has_live_device:
            Path("rig.toml").write_text(block.text)
            result = trocar("run", "rig.toml", "--headless", "--seconds", 0.3)
            assert result.code == 0, result.err


def completed(part, procedure, folder):
    """A rig that has this part, and a spare device for whatever the part leaves out."""
    if procedure is None or [device["type"] for device in part.get("devices", {}).values()] == ["phantom"]:
        return Rig.parse(part)
    if not (file := folder / f"{procedure}.json").exists():
        inputs.calibration(procedure, file)
    content = part | {"procedure": procedure, "calibration": str(file)}
    if "procedure" not in part or "devices" not in part:
        guide = build_guide(Calibration.load(file, procedure), part.get("settings", {}))
        for section, ports in (("inputs", guide.inputs), ("outputs", guide.outputs)):
            content[section] = {port.name: "box" for port in ports if port.required} | part.get(section, {})
        content["devices"] = {"box": {"type": "serial", "port": "/dev/ttyACM0"}} | part.get("devices", {})
    return Rig.parse(content)


def check_wiring(rig):
    """All that `trocar run` does before it opens a device."""
    if rig.calibration:
        wire(rig, build_guide(Calibration.load(rig.calibration, rig.procedure), rig.settings))
    elif not rig.procedure:
        wire(rig, Listener({name: route.kind or Kind.SIGNAL for name, route in rig.inputs.items()}))


@each(pages.PAGES + pages.CARDS)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", pages.prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in pages.anchors(target), f"{file}#{anchor}"


def test_the_index_links_every_page():
    index = pages.ROOT / "docs" / "index.md"
    linked = {(index.parent / file).resolve() for file in re.findall(r"\]\(([^)#]+)\)", pages.prose(index))}
    assert {*pages.PAGES, *pages.CARDS} - linked == {index, pages.ROOT / "README.md"}


def test_the_reference_is_what_the_guides_declare():
    script = runpy.run_path(str(pages.ROOT / "docs" / "reference.py"))
    assert script["page"]() == script["PAGE"].read_text(encoding="utf-8")
