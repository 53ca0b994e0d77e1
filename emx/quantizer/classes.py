"""Reads a model's first output as a decision, and counts how often it is right."""

from collections.abc import Sequence

import numpy as np

from emx.data import Samples
from emx.data.spec import Array, significant
from emx.errors import InputError
from emx.quantizer.network import Network, operator
from emx.quantizer.report import Evaluation
from emx.quantizer.runner import observe


def check_labels(network: Network, samples: Samples) -> None:
    """Refuses a bad label before the work starts."""
    if samples.labels is not None:
        scores = np.asarray(next(observe(network, network.outputs, samples))[network.outputs[0]])
        votes = Votes(network, samples.labels)
        for index in range(len(samples)):
            votes.add(index, scores, scores)


class Votes:
    def __init__(self, network: Network, labels: Array | None) -> None:
        self._labels = labels
        self._threshold = 0.5 if _ends_in_sigmoid(network) else 0.0
        self._decisions = self._agreed = self._float_right = self._int8_right = 0
        self.warnings: list[str] = []

    def add(self, index: int, exact: Array, got: Array) -> None:
        if exact.shape != got.shape:
            return
        truth = None
        if exact.dtype.kind == "f":
            if exact.size == 1 and (self._threshold or self._labels is not None):  # One score stands for two classes.
                exact, got = (np.array([self._threshold, score.item()]) for score in (exact, got))
            axis = _class_axis(exact.shape)
            if self._labels is not None:
                truth, axis = _true_classes(np.asarray(self._labels[index]), exact.shape, index) or (None, axis)
            exact, got = (np.empty(0) if axis is None else scores.argmax(axis) for scores in (exact, got))
        elif self._labels is not None and np.size(self._labels[index]) == exact.size:
            truth = np.ravel(self._labels[index])
        self._decisions += exact.size
        self._agreed += int(np.sum(exact == got))
        if truth is not None:
            self._float_right += int(np.sum(exact.ravel() == truth))
            self._int8_right += int(np.sum(got.ravel() == truth))
        elif self._labels is not None:
            self._labels = None
            self.warnings.append(
                "the labels were ignored: they are not class numbers or one-hot rows for the first output."
            )

    def evaluation(self, samples: int) -> Evaluation:
        if not self._decisions:
            return Evaluation(samples, None, None, None)
        agreement = self._agreed / self._decisions
        if self._labels is None:
            return Evaluation(samples, agreement, None, None)
        return Evaluation(samples, agreement, self._float_right / self._decisions, self._int8_right / self._decisions)


def _ends_in_sigmoid(network: Network) -> bool:
    producers = network.producers()
    node = producers.get(network.outputs[0])
    while node is not None and operator(node) in ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"):
        node = producers.get(node.input[0])
    return node is not None and operator(node) in ("Sigmoid", "HardSigmoid")


def _class_axis(scores: Sequence[int]) -> int | None:
    """The one axis after the batch that is longer than 1."""
    axes = [axis for axis, length in enumerate(scores) if length > 1 and (axis or len(scores) == 1)]
    return axes[0] if len(axes) == 1 else None


def _true_classes(label: Array, scores: Sequence[int], index: int) -> tuple[Array, int] | None:
    """The classes, and the axis of the scores that counts them: the first whose removal leaves the label's shape."""
    if label.dtype.kind not in "biuf" or not scores:
        return None
    if significant(label.shape) == significant(scores):
        rows = label.reshape(scores)
        is_one_hot = np.isin(rows, (0, 1)).all() and (rows.sum(axis=-1) == 1).all()
        return (rows.argmax(axis=-1).ravel(), -1) if is_one_hot else None
    for axis in range(len(scores) > 1, len(scores)):
        if scores[axis] > 1 and significant([*scores[:axis], *scores[axis + 1 :]]) == significant(label.shape):
            if (label != np.floor(label)).any():
                return None
            if label.min() < 0 or label.max() >= scores[axis]:
                raise InputError(
                    f"--eval: sample {index} has the label {label.tolist()!r:.60}, but the model's classes are "
                    f"numbered from 0 to {scores[axis] - 1}. Renumber the labels, or remove them."
                )
            return label.ravel(), axis
    return None
