"""Judging a chain's layers on the validation rows: by their log loss, or by the user's scorer."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import log_expit

from .._glm.splitting import Holdout
from .._history.metrics import SAMPLE_SIZE
from .._model.model import DecisionFunction, Model
from .._model.program import Program
from .._prediction.predictor import PackedFunction
from .._preprocessing.problem import OutputSpec, Problem
from .._training.context import FitContext
from .._utils.typing import Indices
from .chain import Chain
from .joining import decision_function, raw_function
from .params import CascadeParams
from .run import Layer

# Given some rows of the training set, this returns a function that scores a model on them.
Scorer = Callable[[Indices], Callable[[Model], float]]


def log_loss(
    validation: Problem, output: OutputSpec, layers: Sequence[Program], params: CascadeParams
) -> float:
    """Return the log loss of some layers, on a sample of the rows that is always the same."""
    rows, y, weights = validation.sample(SAMPLE_SIZE, np.random.default_rng(0))
    function = raw_function(output, [layers], params).pruned()
    logits = PackedFunction(function).raw(validation.table, rows)
    return float(-weights @ log_expit(np.where(y, logits, -logits)))


class Validator:
    """Gives layers their log loss."""

    def __init__(self, context: FitContext, params: CascadeParams, holdout: Holdout) -> None:
        self.context, self.params, self.holdout = context, params, holdout

    def start(self, chains: Sequence[Chain], programs: Sequence[Program]) -> None:
        """Take note of the chains whose next layers will be judged, and of a candidate for each."""

    def loss(self, chain: Chain, layers: list[Program]) -> float:
        """Return the loss of the model that has these layers for the chain's class."""
        problem = self.context.pool.data.problem(chain.output).take(self.holdout.validation)
        return log_loss(problem, chain.output, layers, self.params)

    def loss_with(self, chain: Chain, layer: Layer) -> float:
        """Return the loss of the chain with a run's layer added."""
        return layer.validation_loss


class ScoringValidator(Validator):
    """Gives layers minus the score of a whole model, with the other classes at their best."""

    def __init__(
        self, context: FitContext, params: CascadeParams, holdout: Holdout, scorer: Scorer
    ) -> None:
        super().__init__(context, params, holdout)
        self._score = scorer(holdout.validation)
        # For each class, a chain and what stands in for it while it has no layer.
        self._chains: dict[int, tuple[Chain, Program]] = {}
        self._functions: dict[tuple[int, tuple[Program, ...]], DecisionFunction] = {}

    def start(self, chains: Sequence[Chain], programs: Sequence[Program]) -> None:
        for chain, program in zip(chains, programs, strict=True):
            self._chains.setdefault(chain.output.class_index, (chain, program))

    def loss(self, chain: Chain, layers: list[Program]) -> float:
        functions = []
        for output in self.context.outputs:
            other, program = self._chains[output.class_index]
            own = (
                layers
                if output.class_index == chain.output.class_index
                else other.best_layers or [program]
            )
            if (key := (output.class_index, tuple(own))) not in self._functions:
                self._functions[key] = decision_function(
                    self.context, self.params, self.holdout, output, [own]
                )
            functions.append(self._functions[key])
        score = self._score(self.context.model(functions))
        return math.inf if math.isnan(score) else -score

    def loss_with(self, chain: Chain, layer: Layer) -> float:
        return self.loss(chain, [*chain.layers, layer.validated])
