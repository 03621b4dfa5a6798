"""Array types, and the one way that hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """Numba's `njit`, cached on disk and free of the GIL, keeping the function's type for mypy.

    Write a kernel as plain loops. Each array expression or copy into a slice adds up to seconds of compiling.
    It takes no option from its callers. Constants that it uses stand above its file's first kernel.
    """
    from trocar.core.compiling import compiled_on_first_call  # Most users of this module only want the types.

    return lambda function: compiled_on_first_call(function, options)
