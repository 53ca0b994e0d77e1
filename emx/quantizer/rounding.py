"""Turns a layer's weights into codes."""

import numpy as np

from emx.data.spec import Array

LARGEST_BIAS = 2**30
# Inputs are decorrelated in blocks of this many, which bounds the memory and the time for wide layers.
_BLOCK = 768
_REFIT_DAMPING = 4.0
_ROUNDING_DAMPING = 0.5


def weight_scales(weights: Array, bias: Array, input_scale: float, output_scale: float) -> Array:
    """One for each row of `weights`, [groups, outputs, inputs]. Tiny weights get a coarser scale than they need."""
    magnitudes = np.abs(weights)
    floors = [
        magnitudes.max(axis=2) / 127,
        # The bias, with room for its correction, and the products must each fit half of the accumulator.
        np.abs(bias).reshape(weights.shape[:2]) / input_scale / (LARGEST_BIAS / 2),
        magnitudes.sum(axis=2) * 256 / (LARGEST_BIAS / 2),
        # A smaller multiplier would be flushed to zero, and the bias with it.
        np.full(weights.shape[:2], max(output_scale / input_scale * 2.0**-20, 1e-30 / input_scale, 1e-30)),
    ]
    return np.asarray(np.max(floors, axis=0), np.float32)


class InputMoments:
    """The covariance of what a layer's weights multiply, and how that goes with the error that they inherit."""

    def __init__(self, weights: Array) -> None:
        self._weights = weights
        groups, outputs, inputs = weights.shape
        self._blocks = [slice(start, min(start + _BLOCK, inputs)) for start in range(0, inputs, _BLOCK)]
        self._products = [np.zeros((groups, *[block.stop - block.start] * 2)) for block in self._blocks]
        self._error_products = np.zeros((groups, outputs, inputs))
        self._sums = np.zeros((2, groups, 1, inputs))
        self._rows = 0

    def add(self, exact: Array, quantized: Array) -> None:
        """[groups, rows, inputs], from the float model and from the quantized layers so far."""
        quantized = quantized.astype(np.float64)
        error = exact - quantized
        self._rows += quantized.shape[1]
        self._sums += [quantized.sum(axis=1, keepdims=True), error.sum(axis=1, keepdims=True)]
        for block, products in zip(self._blocks, self._products, strict=True):
            products += quantized[..., block].mT @ quantized[..., block]
            self._error_products[..., block] += self._weights[..., block] @ error[..., block].mT @ quantized[..., block]

    def _damped_covariance(self, index: int, damping: float) -> Array:
        sums = self._sums[0][..., self._blocks[index]]
        covariance = self._products[index] - sums.mT @ sums / self._rows
        size = covariance.shape[1]
        level = np.trace(covariance, axis1=1, axis2=2) / size + 1e-6 * np.trace(self._products[index], 0, 1, 2) / size
        # With few rows for its size the covariance is mostly chance, so it is trusted less.
        ridge = np.where(level > 0, level, 1) * damping * (0.02 + size / self._rows)
        return np.asarray(covariance + ridge[:, None, None] * np.eye(size))

    def refitted_weights(self) -> Array:
        """Changed by ridge regression to undo what they can of the inherited error."""
        weights = self._weights.copy()
        for index, block in enumerate(self._blocks):
            sums, error_sums = self._sums[..., block]
            covariance = self._error_products[..., block] - weights[..., block] @ error_sums.mT @ sums / self._rows
            weights[..., block] += np.linalg.solve(self._damped_covariance(index, _REFIT_DAMPING), covariance.mT).mT
        return weights

    def round(self, steps: Array) -> Array:
        """Rounds one input's weights at a time, and lets those still to come make up for the error (as GPTQ does)."""
        codes = np.empty_like(steps)
        for index, block in enumerate(self._blocks):
            covariance = self._damped_covariance(index, _ROUNDING_DAMPING)
            order = np.argsort(-np.einsum("gii->i", covariance), kind="stable")
            spread = np.linalg.cholesky(np.linalg.inv(covariance[:, order][:, :, order]))
            wanted = steps[..., block][..., order]
            errors = np.zeros_like(wanted)
            for column in range(len(order)):
                value = wanted[..., column] - (errors[..., :column] @ spread[:, column, :column, None])[..., 0]
                wanted[..., column] = nearest(value)
                errors[..., column] = (value - wanted[..., column]) / spread[:, column, column, None]
            codes[..., block.start + order] = wanted
        return codes


def nearest(steps: Array) -> Array:
    return np.asarray(np.rint(steps).clip(-127, 127))
