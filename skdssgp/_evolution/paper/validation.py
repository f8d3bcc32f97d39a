"""Judging a chain's layers by the user's scorer, on the validation rows."""

from collections.abc import Sequence

from ..._glm.splitting import Holdout
from ..._model.model import DecisionFunction
from ..._model.program import Program
from ..._training.context import FitContext, Scorer
from .chain import Chain
from .joining import decision_function
from .params import CascadeParams


class Validator:
    """Gives layers minus the score of a whole model, with the other classes at their best."""

    def __init__(
        self, context: FitContext, params: CascadeParams, holdout: Holdout, scorer: Scorer
    ) -> None:
        self.context = context
        self.params = params
        self.holdout = holdout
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
        return self._loss(self.context.model(functions))
