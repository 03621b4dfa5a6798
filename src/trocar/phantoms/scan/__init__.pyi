from .anatomy import belly as belly
from .anatomy import cortex as cortex
from .bench import Setup as Setup
from .bench import set_up as set_up
