"""Judging a chain's layers by the user's scorer, on the validation rows."""

from collections.abc import Sequence
from functools import partial

from ..._glm.splitting import Holdout
from ..._model.model import DecisionFunction
from ..._model.program import Program
from ..._training.context import FitContext, Scorer
from .chain import Chain
from .joining import decision_function
from .params import CascadeParams


class Validator:
    """Scores one class's layers as part of a whole model, with the other classes at their best."""

    def __init__(
        self, context: FitContext, params: CascadeParams, holdout: Holdout, scorer: Scorer
    ) -> None:
        self.context = context
        self._decision_function = partial(decision_function, context, params, holdout)
        self._loss = scorer(holdout.validation)
        # For each class, a chain and what stands in for it while it has no layer.
        self._chains: dict[int, tuple[Chain, Program]] = {}
        self._functions: dict[tuple[int, tuple[Program, ...]], DecisionFunction] = {}

    def start(self, chains: Sequence[Chain], programs: Sequence[Program]) -> None:
        """Take note of the chains whose next layers will be judged, and of a candidate for each."""
        for chain, program in zip(chains, programs, strict=True):
            self._chains.setdefault(chain.output.class_index, (chain, program))

    def loss(self, chain: Chain, layers: list[Program]) -> float:
        """Return the loss of the model that has these layers for the chain's class."""
        functions = []
        for output in self.context.outputs:
            cascade = layers
            if output is not chain.output:
                other, stand_in = self._chains[output.class_index]
                cascade = other.best_layers or [stand_in]
            key = output.class_index, tuple(cascade)
            if key not in self._functions:
                self._functions[key] = self._decision_function(output, [cascade])
            functions.append(self._functions[key])
        return self._loss(self.context.model(functions))
