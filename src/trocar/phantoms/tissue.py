"""How simulated soft tissue resists a probe."""

import math

from trocar.core.arrays import kernel


@kernel(fastmath=True)
def elastic_load(stiffness: float, compression: float, stiffening: float) -> float:
    """Fung's law, `k (exp(b x) - 1) / b`, and nothing once the probe has left.

    N/mm and mm give a force, and kPa and strain a pressure. The stiffness grows by a factor e with each
    `1 / stiffening` of compression; at zero it is Hooke's law. (Fung, Am J Physiol 213, 1967.)
    """
    compression = max(compression, 0.0)
    if stiffening == 0:
        return stiffness * compression
    return stiffness * math.expm1(stiffening * compression) / stiffening
