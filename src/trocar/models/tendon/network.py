"""A feedforward network of tanh layers, trained without a framework."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel

_BATCH, _RATE = 128, 5e-3


class Network:
    """Each layer is (inputs + 1) x outputs, with the bias as its last row. The last layer is linear."""

    def __init__(self, layers: Sequence[Floats]) -> None:
        self.sizes = np.array([len(layers[0]) - 1, *(layer.shape[1] for layer in layers)])
        self.weights = np.concatenate([layer.ravel() for layer in layers])
        self.layers = self.split(self.weights)
        """Views of `weights`."""

    @classmethod
    def untrained(cls, sizes: Sequence[int], rng: np.random.Generator) -> "Network":
        """Random hidden layers, and an output of zero, in the single precision that training is quick in."""
        layers = [
            np.vstack([rng.standard_normal((inputs, outputs)) / math.sqrt(inputs), np.zeros(outputs)])
            for inputs, outputs in itertools.pairwise(sizes)
        ]
        layers[-1][:] = 0.0
        return cls([layer.astype(np.float32) for layer in layers])

    def split(self, flat: Floats) -> list[Floats]:
        shapes = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(self.sizes)]
        parts = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes[:-1]], dtype=int))
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def activations(self, inputs: Floats) -> list[Floats]:
        """What each layer is given, for rows of inputs, and then the outputs."""
        found = [inputs]
        for layer in self.layers:
            total = found[-1] @ layer[:-1]
            total += layer[-1]
            found.append(total if layer is self.layers[-1] else np.tanh(total, out=total))
        return found

    def sensitivities(self, activations: Sequence[Floats], by_output: Floats) -> list[Floats]:
        """Derivatives by each layer's sums, given those by the outputs. Leading axes broadcast."""
        found = [by_output]
        for layer, hidden in zip(self.layers[:0:-1], activations[-2:0:-1], strict=True):
            found.append((found[-1] @ layer[:-1].T) * (1 - hidden * hidden))
        return found[::-1]

    def train(
        self,
        inputs: Floats,
        jacobians: Floats,
        targets: Floats,
        rng: np.random.Generator,
        *,
        steps: int,
        decay: float,
        knee: float,
        jitter: Floats,
    ) -> None:
        """Make `jacobians @ outputs` match `targets` by AdamW. Errors beyond `knee` count only linearly.

        `jitter` is the deviation of the noise added to each input.
        """
        inputs, jacobians, targets = (
            array.astype(self.weights.dtype) for array in (inputs, jacobians, targets)
        )
        gradient, momentum, power = (np.zeros_like(self.weights) for _ in range(3))
        noise = (rng.standard_normal((32 * _BATCH, len(jitter))) * jitter).astype(inputs.dtype)
        layer_gradients = self.split(gradient)
        for step, rows in enumerate(rng.integers(len(inputs), size=(steps, _BATCH)), 1):
            activations, through = (
                self.activations(inputs[rows] + noise[rng.integers(len(noise) - _BATCH) :][:_BATCH]),
                jacobians[rows],
            )
            errors = np.einsum("rij,rj->ri", through, activations[-1]) - targets[rows]
            errors /= np.sqrt(knee**2 + np.einsum("ri,ri->r", errors, errors))[:, None]
            by_sums = self.sensitivities(activations, np.einsum("rij,ri->rj", through, errors))
            for given, by_sum, layer_gradient in zip(activations, by_sums, layer_gradients, strict=False):
                np.matmul(given.T, by_sum, out=layer_gradient[:-1])
                by_sum.sum(axis=0, out=layer_gradient[-1])
            momentum += 0.1 * (gradient - momentum)
            power += 0.01 * (gradient * gradient - power)
            size = _RATE * min(1.0, 2 * (1 - step / steps))
            self.weights *= 1 - size * decay
            self.weights -= size * math.sqrt(1 - 0.99**step) * momentum / (np.sqrt(power) + 1e-6)


@kernel(inline="always")
def _tanh(x: float) -> float:
    """Within 1e-12, in plain arithmetic, which vectorises where a call to the maths library cannot."""
    small = min(18.0, max(-18.0, x)) / 32
    power = 1.0
    for term in range(9, 0, -1):
        power = 1 + power * small * (1 / term)
    for _ in range(6):
        power *= power
    return (power - 1) / (power + 1)


@kernel(fastmath=True, error_model="numpy", _nrt=False, forceinline=True)
def forward(sizes: Ints, weights: Floats, values: Floats) -> None:
    """`values` starts with the inputs. Each layer's results are written after them, the outputs last."""
    first = start = 0
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        sums = values[first + inputs : first + inputs + outputs]
        sums[:] = 0.0
        for row in range(inputs + 1):
            given = values[first + row] if row < inputs else 1.0
            line = weights[start : start + outputs]
            for column in range(outputs):
                sums[column] += given * line[column]
            start += outputs
        if layer < len(sizes) - 2:
            for column in range(outputs):
                sums[column] = _tanh(sums[column])
        first += inputs


@kernel(fastmath=True, _nrt=False)
def backward(sizes: Ints, weights: Floats, values: Floats, derivatives: Floats) -> None:
    """Three rows laid out like `values`: from their derivatives by the outputs, fill in all the others."""
    end, start = len(values), len(weights)
    for layer in range(len(sizes) - 2, -1, -1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        end -= outputs
        start -= (inputs + 1) * outputs
        by_x, by_y, by_z = derivatives[0, end:], derivatives[1, end:], derivatives[2, end:]
        for row in range(inputs):
            line = weights[start + row * outputs :]
            x = y = z = 0.0
            for column in range(outputs):
                x += line[column] * by_x[column]
                y += line[column] * by_y[column]
                z += line[column] * by_z[column]
            index = end - inputs + row
            slope = 1 - values[index] ** 2 if layer else 1.0
            derivatives[0, index] = slope * x
            derivatives[1, index] = slope * y
            derivatives[2, index] = slope * z
