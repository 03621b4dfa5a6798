"""The records that pyproject.toml registers. Every trocar command may import this file, so it stays light."""

from pathlib import Path

from trocar.core import LinkType, Procedure

THERMAL = Procedure(
    summary="Heat tissue, and keep it under a temperature.",
    guide="trocar_thermal.guide:ThermalGuide",
    settings="trocar_thermal.guide:Settings",
    interface="trocar_thermal.guide:INTERFACE",
    phantom="trocar_thermal.phantom:rehearsal",
    panel=Path(__file__).with_name("panel.js"),
    commands="trocar_thermal.commands:app",
    studies={"thermal": "trocar_thermal.study:run"},
    faults="trocar_thermal.faults:Thermal",
)

UDP = LinkType(settings="trocar_thermal.udp:Settings", connect="trocar_thermal.udp:UdpLink")
