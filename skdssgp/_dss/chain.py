"""The layers of one cascade, and the rule by which it takes another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from .._history.records import RunRecord
from .._model.program import Program
from .._model.state import ChainState
from .._preprocessing.problem import OutputSpec, TrainingSet
from .._utils.typing import Floats
from .params import CascadeParams
from .selection import squared_errors
from .terms import is_input, terms_of

if TYPE_CHECKING:
    from .validation import Validator

# A chain stops growing when this many of its layers have been refused.
_MAX_REFUSED = 4


@dataclass(eq=False)
class Chain:
    """The layers of one cascade, while it grows. The model will end at ``best_layer``.

    ``cuts`` are the features' thresholds under the log loss, and ``part`` numbers the chains of a
    vote. ``survivors`` are the best programs of the last layer's run; in a chain that
    ``is_resumed``, the next run starts from them.
    """

    output: OutputSpec
    cuts: Sequence[Floats]
    part: int
    layers: list[Program] = field(default_factory=list)
    survivors: Sequence[Program] = ()
    is_resumed: bool = False
    best_layer: int = 0
    squared_error: float = np.inf
    n_refused: int = 0
    records: list[RunRecord] = field(default_factory=list)

    @property
    def best_layers(self) -> list[Program]:
        return self.layers[: self.best_layer + 1]

    @property
    def n_tried(self) -> int:
        return len(self.layers) + self.n_refused

    def is_growing(self, params: CascadeParams) -> bool:
        return self.n_tried < params.n_layers and self.n_refused < _MAX_REFUSED

    def resume(self, state: ChainState, params: CascadeParams, data: TrainingSet) -> None:
        """Take over an earlier chain: to add layers if there is room, else to evolve its last.

        It ends before any layer that the parameters no longer allow. The others are measured
        again, since the rows or their weights may have changed.
        """

        def is_allowed(program: Program) -> bool:
            if not params.is_logit:
                return program.uses_only(ops)
            terms = terms_of(program)
            return terms is not None and all(is_input(t) or t.uses_only(ops) for t in terms)

        state, ops = state.with_features(self.output.model_features), params.evolution.ops
        self.layers = list(takewhile(is_allowed, state.programs[: params.n_layers]))
        if len(self.layers) == params.n_layers:
            last = self.layers.pop()
            survivors = state.survivors if len(state.programs) == params.n_layers else [last]
            self.survivors, self.is_resumed = list(filter(is_allowed, survivors)), True
        if self.layers:
            errors = squared_errors(data.problem(self.output), self.layers)
            self.best_layer = len(self.layers) - 1 if params.is_logit else int(errors.argmin())
            self.squared_error = float(errors[self.best_layer])

    def extend(
        self, results: Sequence[Any], params: CascadeParams, validator: "Validator | None"
    ) -> None:
        """Add the best of the runs' programs as a layer.

        The ``validator`` judges layers on held-out rows. Without it, the training rows decide.
        """
        if len(results) == 1 and not self.layers:
            validator = None  # there is nothing to choose
        losses = [
            validator.loss_with(self, layer) if validator else run.metrics.loss
            for layer, run in results
        ]
        best = min(range(len(results)), key=lambda k: (losses[k], results[k].run.n_instructions))
        layer, run = results[best]
        if not self.layers:
            is_better = True
        elif validator:
            is_better = losses[best] < validator.loss(self, self.best_layers)
        else:
            is_better = run.metrics.squared_error < self.squared_error
        # Under the log loss all layers count, so one that does not help cannot stay.
        is_refused = (
            params.is_logit and bool(self.layers) and not (is_better and terms_of(layer.champion))
        )
        self.records += [
            RunRecord(self.output.class_index, self.n_tried, own is run and not is_refused, own)
            for _, own in results
        ]
        self.n_refused, self.is_resumed = self.n_refused + is_refused, False
        if is_refused:
            self.survivors = self.layers[-1:]
            return
        if is_better:
            self.best_layer, self.squared_error = len(self.layers), run.metrics.squared_error
        self.layers.append(layer.champion)
        self.survivors = layer.survivors

    def state(self) -> ChainState:
        """Return what a warm start needs of the chain."""
        layers, survivors = tuple(self.layers), tuple(self.survivors)
        return ChainState(
            self.output.class_index,
            self.output.model_features,
            layers,
            survivors,
            self.best_layer,
            self.squared_error,
        )
