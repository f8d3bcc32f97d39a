"""Scores and probabilities of a model on a table."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from .._data import Table, Window, chunks
from .._kernels.lanes import WIDTH
from .._kernels.prediction import STEP, TERM, predict
from .._model.model import Model, Scorer
from .._model.operators import N_REGISTERS, Instruction, Op
from .packing import Inputs, aligned_zeros, flatten

Floats = NDArray[np.float64]


class PackedScorer:
    """A scorer in the form that the kernel runs. ``n_outputs`` asks for the last programs' own."""

    def __init__(self, scorer: Scorer, n_outputs: int = 0) -> None:
        self.scorer, self.n_outputs = scorer, n_outputs
        self.inputs = Inputs(scorer.features)
        read = set().union(*(program.inputs for program in scorer.programs))
        steps: list[Instruction] = []
        terms = []
        for p, (program, weight) in enumerate(zip(scorer.programs, scorer.weights, strict=True)):
            used = {0, *(register for i in program.instructions for register in i[1:3])}
            steps += [Instruction(Op.LOAD, r) for r in used if r < N_REGISTERS]
            steps += program.instructions
            terms.append((len(steps), scorer.vote or len(scorer.features) + p in read, weight))
        self.steps, self.terms = np.array(steps, STEP), np.array(terms, TERM)

    def run(self, window: Window) -> tuple[Floats, Floats]:
        """The score before calibration, and the outputs that were asked for."""
        n_rows = len(window.rows)
        padded = n_rows + -n_rows % WIDTH
        scores, outputs = (
            np.full(padded, float(self.scorer.bias)),
            np.empty((self.n_outputs, padded)),
        )
        n_slots = N_REGISTERS + len(self.inputs.features) + len(self.terms)
        predict(
            flatten(window),
            self.inputs.features,
            self.inputs.lookup,
            self.steps,
            self.terms,
            bool(self.scorer.vote),
            aligned_zeros(n_slots * WIDTH, np.float64),
            scores,
            outputs,
        )
        return scores[:n_rows], outputs[:, :n_rows]

    def stream(
        self, table: Table, rows: NDArray[np.int64] | None = None
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """`run` on the given rows, or on all, a chunk at a time."""
        for chunk in chunks(table.n_rows if rows is None else len(rows), len(self.inputs.columns)):
            some = np.arange(chunk.start, chunk.stop) if rows is None else rows[chunk]
            yield chunk, *self.run(table.window(some, self.inputs.columns))

    def raw(self, table: Table, rows: NDArray[np.int64] | None = None) -> Floats:
        return np.concatenate([scores for _, scores, _ in self.stream(table, rows)])

    def outputs(self, table: Table, rows: NDArray[np.int64] | None = None) -> Floats:
        return np.hstack([outputs for _, _, outputs in self.stream(table, rows)])

    def calibrated(self, raw: Floats) -> Floats:
        return self.scorer.calibration(raw) if self.scorer.calibration else raw


class Predictor:
    def __init__(self, model: Model) -> None:
        self.scorers = [PackedScorer(scorer) for scorer in model.scorers]
        self.used_columns = sorted({f.column for scorer in model.scorers for f in scorer.features})
        self.cost = sum(len(s.steps) + 8 * len(s.inputs.features) + 50 for s in self.scorers)

    def scores(self, table: Table) -> Floats:
        """One score a row for two classes, else one for each class."""
        scores = np.empty((table.n_rows, len(self.scorers)))
        for k, scorer in enumerate(self.scorers):
            for chunk, raw, _ in scorer.stream(table):
                scores[chunk, k] = scorer.calibrated(raw)
        return scores[:, 0] if len(self.scorers) == 1 else scores


def predicted_classes(scores: Floats) -> NDArray[np.integer]:
    return (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)


def probabilities(scores: Floats) -> Floats:
    """Their argmax is the predicted class, even where a score wins by less than rounding."""
    result = np.empty((len(scores), 2 if scores.ndim == 1 else scores.shape[1]))
    for chunk in chunks(*result.shape):
        own, part = scores[chunk], result[chunk]
        if scores.ndim == 1:
            expit(own, out=part[:, 1])
            np.subtract(1, part[:, 1], out=part[:, 0])
            lost = np.flatnonzero((part[:, 1] == 0.5) & (own > 0))
        else:
            part[:] = softmax(own, axis=1)
            lost = np.flatnonzero(part.argmax(axis=1) != own.argmax(axis=1))
        if len(lost):
            part[lost, predicted_classes(own[lost])] += 2e-16
    return result
