"""A Sphinx extension that adds to three pages, which stay plain Markdown in the repository.

The index's links become the site's navigation, the commands' page gets each command's help, and each
`import` on an API page becomes the documentation of its names.
"""

import ast
import inspect
import re
import textwrap
from importlib import import_module

import typer
from pydantic import BaseModel

from trocar.cli.app import COMMANDS, command_app
from trocar.core.plugins import PROCEDURES
from trocar.core.ports import Port

MEMBERS = {
    "Table": "names, notes, select, find, numbers, text, time_s",
    "DepthModel": "held_out, estimate",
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
    lines += ["   :inherited-members:", "   :exclude-members: defect"] * issubclass(value, Port)
    return lines + ["   :exclude-members: model_config, model_post_init"] * issubclass(value, BaseModel)


def extend_page(app, page, source):
    if page == app.config.root_doc:
        source[0] = with_navigation(source[0])
    elif page == "docs/reference/commands":
        source[0] = with_commands(source[0])
    elif page.startswith("docs/api/"):
        source[0] = with_api(source[0])


def tidy_docstring(app, what, name, value, options, lines):
    if lines and re.match(
        r"Alias for field number|\w+\(.*\)$", lines[0]
    ):  # Python's filler for named tuples.
        lines.clear()
    # Unlike Markdown, reStructuredText wants a break after the closing backtick.
    lines[:] = [
        re.sub(r"`[^`]+`(?=(\S?))", lambda code: code[0] + "\\ " * bool(code[1]), each) for each in lines
    ]


def signature_as_written(app, what, name, value, options, signature, returned):
    """Python would spell out aliases such as `ArrayLike`. A class's fields are listed under it."""
    if what not in ("function", "method", "class", "exception"):
        return None
    function = inspect.unwrap(value.__init__ if inspect.isclass(value) else value)
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, TypeError):  # It is generated, or built in.
        return "", None
    if not function.__module__.startswith("trocar"):
        return "", None
    for annotation in (
        definition.returns,
        *(getattr(n, "annotation", None) for n in ast.walk(definition.args)),
    ):
        qualify(annotation, function.__globals__)
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(definition.args))
    has_result = definition.returns and not inspect.isclass(value)
    return f"({arguments})", ast.unparse(definition.returns).strip("'") if has_result else None


def qualify(annotation, namespace):
    """Several of trocar's classes share a name, and a link must lead to the right one."""
    for node in ast.walk(annotation) if annotation else ():
        named = namespace.get(node.id) if isinstance(node, ast.Name) else None
        if inspect.isclass(named) and named.__module__.startswith("trocar"):
            node.id = f"{named.__module__}.{named.__name__}"


def setup(app):
    app.connect("source-read", extend_page)
    app.connect("autodoc-process-docstring", tidy_docstring)
    app.connect("autodoc-process-signature", signature_as_written)
