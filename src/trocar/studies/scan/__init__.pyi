from .simulation import run_scan as run_scan
from .simulation import scores as scores
