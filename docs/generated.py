"""A Sphinx extension that adds to three pages, which stay plain Markdown in the repository.

The index's links become the site's navigation, the commands' page gets each command's help, and each
`import` on an API page becomes the documentation of its names.
"""

import ast
import inspect
import re
from importlib import import_module

import typer
from pydantic import BaseModel

from trocar.cli.app import COMMANDS, command_app
from trocar.core.plugins import PROCEDURES
from trocar.core.ports import Port

MEMBERS = {
    "Table": "names, notes, select, find, numbers, text, time_s",
    "Tracker": "update, fix",
    "Model": "move, turn, inverse",
    "Surface": "pose, locate",
    "StreamLink": "connected, close",
}
"""Of the classes that also have public members for trocar's own use, those that are meant for users."""


def with_navigation(text):
    """A page belongs to the first section that links to it from a list or a table."""
    placed = set()
    for heading, section in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", text, re.MULTILINE):
        entries = []
        for line in re.findall(r"^[|-] .*", section, re.MULTILINE):
            for title, page in re.findall(r"\[([^]]+)\]\(([^)#]+)\.md\)", line):
                entries += [f"{title.replace('`', '')} <{page}>"] * (page not in placed)
                placed.add(page)
        text += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {heading}\n", *entries, "```\n"])
    return text


def with_commands(text):
    procedures = [name for name, record in PROCEDURES.working().items() if record.commands]
    for name in (*COMMANDS, *procedures):
        text += described(f"trocar {name}", typer.main.get_command(command_app(name)), level=2)
    return text


def described(name, command, level):
    context = command.context_class(command, info_name=name)
    lines = ["", f"{'#' * level} {name}", "", escaped(inspect.cleandoc(command.help or "")), ""]
    if parts := getattr(command, "commands", None):
        shown = {word: part for word, part in parts.items() if not part.hidden}
        return "\n".join(lines + [described(f"{name} {word}", part, 3) for word, part in shown.items()])
    lines += ["```text", " ".join([name, *command.collect_usage_pieces(context)]), "```", ""]
    lines += ["| Argument | Meaning |", "|---|---|"]
    for spelling, meaning in filter(None, (each.get_help_record(context) for each in command.params)):
        spelling = "` `".join(spelling.replace("|", r"\|").split())
        lines.append(f"| `{spelling}` | {escaped(' '.join(meaning.split()))} |")
    return "\n".join(lines) + "\n"


def escaped(text):
    return re.sub(r"([*_<\[|\\])", r"\\\1", text)


def with_api(text):
    def documented(block):
        lines = []
        for statement in ast.parse(block[1]).body:
            lines += [f".. currentmodule:: {statement.module}", ""]
            for name in (alias.name for alias in statement.names):
                lines += [*directive(name, getattr(import_module(statement.module), name)), ""]
        return "\n".join([block[0], "", "```{eval-rst}", *lines, "```"])

    return re.sub(r"```python\n(.*?)```", documented, text, flags=re.DOTALL)


def directive(name, value):
    if not inspect.isclass(value):
        return [f".. autofunction:: {name}"]
    lines = [f".. autoclass:: {name}", f"   :members: {MEMBERS.get(name, '')}", "   :undoc-members:"]
    lines += ["   :inherited-members:"] * issubclass(value, Port)
    return lines + ["   :exclude-members: model_config, model_post_init"] * issubclass(value, BaseModel)


def extend_page(app, page, source):
    if page == app.config.root_doc:
        source[0] = with_navigation(source[0])
    elif page == "docs/reference/commands":
        source[0] = with_commands(source[0])
    elif page.startswith("docs/api/"):
        source[0] = with_api(source[0])


def drop_filler(app, what, name, value, options, lines):
    """Python gives named tuples and their fields docstrings that say nothing."""
    if lines and re.match(r"Alias for field number|\w+\(.*\)$", lines[0]):
        lines.clear()


def drop_schema_signature(app, what, name, value, options, signature, returned):
    """A schema's fields are listed under it."""
    return ("", None) if inspect.isclass(value) and issubclass(value, BaseModel) else None


def setup(app):
    app.connect("source-read", extend_page)
    app.connect("autodoc-process-docstring", drop_filler)
    app.connect("autodoc-process-signature", drop_schema_signature)
