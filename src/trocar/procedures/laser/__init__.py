"""Laser incision depth: fit it from measured cuts, predict it and plan it. `guide` gauges it live."""

from trocar.procedures.laser.builtin import load
from trocar.procedures.laser.cuts import Cuts, Shots
from trocar.procedures.laser.depth_model import DepthModel
from trocar.procedures.laser.dose import Setting
from trocar.procedures.laser.files import fit_file, predict_file
from trocar.procedures.laser.fitting import fit, update
from trocar.procedures.laser.micrograph import Marks, append_cut, measure_depth
from trocar.procedures.laser.planning import next_cuts, plan_exposure

__all__ = [
    "Cuts",
    "DepthModel",
    "Marks",
    "Setting",
    "Shots",
    "append_cut",
    "fit",
    "fit_file",
    "load",
    "measure_depth",
    "next_cuts",
    "plan_exposure",
    "predict_file",
    "update",
]
