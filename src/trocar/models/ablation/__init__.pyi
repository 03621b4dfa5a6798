from .cuts import DEEPEST_MM as DEEPEST_MM
