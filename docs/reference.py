"""Writes reference/readings.md from what each guide declares."""

from pathlib import Path

from trocar.core import Input
from trocar.core.plugins import PROCEDURES, load
from trocar.phantoms import rehearse
from trocar.procedures import build_guide

PAGE = Path(__file__).parent / "reference" / "readings.md"
HEADING = """# Readings, actions and ports

`python docs/reference.py` writes this page from the code. A *reading* is shown to the operator
and recorded, and may be absent where it does not apply. An *action* is a request from the operator. A *port*
is an input or output. These are the ports of each demo; a procedure's page says what its settings add.
"""


def table(heading, rows):
    return ["", *(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))]


def described(schema):
    if "anyOf" in schema:
        return " or ".join(map(described, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(f"`{choice}`" for choice in schema["enum"])
    if "prefixItems" in schema:
        return f"{len(schema['prefixItems'])} numbers"
    words = {"null": "none", "array": "list", "boolean": "true or false", "string": "text", "object": "table"}
    return words.get(kind := schema.get("type", "object"), kind)


def page():
    lines = [HEADING.rstrip()]
    for name, record in PROCEDURES.working().items():
        interface, rehearsal = load(record.interface), rehearse(name)
        guide = build_guide(rehearsal.calibration, rehearsal.settings)
        readings = [
            [f"`{key}`", spec.form, spec.unit, spec.meaning] for key, spec in interface.readings.items()
        ]
        actions = [
            [f"`{key}`", described(spec.json_schema()), spec.unit, spec.meaning]
            for key, spec in interface.actions.items()
        ]
        ports = [
            [f"`{port.name}`", "in" if isinstance(port, Input) else "out", port.kind, port.frame]
            for port in (*guide.inputs, *guide.outputs)
            if not getattr(port, "perceived", False)
        ]
        lines += ["", f"## {name}", *table(["Reading", "Form", "Unit", "Meaning"], readings)]
        lines += table(["Action", "Value", "Unit", "Meaning"], actions)
        lines += table(["Port", "Way", "Kind", "Frame"], ports)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    print(f"Wrote {PAGE}")
