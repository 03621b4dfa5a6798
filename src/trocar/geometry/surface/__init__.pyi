from .coverage import Coverage as Coverage
from .patch import Patch as Patch
from .patch import cut_patch as cut_patch
from .planning import Plan as Plan
from .planning import marked_cells as marked_cells
from .planning import plan_path as plan_path
from .routing import Router as Router
from .surface import Surface as Surface
