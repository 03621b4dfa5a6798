"""The parts of the ablation model that the package offers as its own."""

from trocar.models.ablation import Cuts as Cuts
from trocar.models.ablation import DepthModel as DepthModel
from trocar.models.ablation import Marks as Marks
from trocar.models.ablation import Setting as Setting
from trocar.models.ablation import Shots as Shots
from trocar.models.ablation import append_cut as append_cut
from trocar.models.ablation import fit as fit
from trocar.models.ablation import load as load
from trocar.models.ablation import measure_depth as measure_depth
from trocar.models.ablation import next_cuts as next_cuts
from trocar.models.ablation import plan_exposure as plan_exposure
from trocar.models.ablation import update as update
