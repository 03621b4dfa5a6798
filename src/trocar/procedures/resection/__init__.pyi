from .fitting import FittedRig as FittedRig
from .fitting import fit as fit
from .settings import Settings as Settings
from .stages import Stage as Stage
