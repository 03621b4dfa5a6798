"""Laser incision depth: fit it from measured cuts, predict it and plan it. `guide` gauges it live."""

from trocar.models.ablation.builtin import load
from trocar.models.ablation.cuts import Cuts, Shots
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.files import fit_file, predict_file
from trocar.models.ablation.fitting import fit, update
from trocar.models.ablation.micrograph import Marks, append_cut, measure_depth
from trocar.models.ablation.planning import next_cuts, plan_exposure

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
