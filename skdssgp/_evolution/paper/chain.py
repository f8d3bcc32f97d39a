"""The layers of one cascade, and the rule by which it takes another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._model.program import Program
from ..._model.state import ChainState
from ..._training.history.records import RunRecord
from ..._training.preprocessing.problem import OutputSpec, TrainingSet
from ..members import Members
from .params import CascadeParams
from .selection import squared_errors

if TYPE_CHECKING:
    from .validation import Validator


@dataclass(eq=False)
class Chain:
    """The layers of one cascade, while it grows. The model will end at ``best_layer``.

    ``part`` numbers the chains of a vote. ``survivors`` are the best programs of the last layer's
    run; in a chain that ``is_resumed``, the next run starts from them. ``members`` are the last
    population of the best layer's run.
    """

    output: OutputSpec
    part: int
    layers: list[Program] = field(default_factory=list)
    survivors: Sequence[Program] = ()
    is_resumed: bool = False
    members: Members | None = None
    best_layer: int = 0
    squared_error: float = np.inf
    records: list[RunRecord] = field(default_factory=list)

    @property
    def best_layers(self) -> list[Program]:
        return self.layers[: self.best_layer + 1]

    def resume(self, state: ChainState, params: CascadeParams, data: TrainingSet) -> None:
        """Take over an earlier chain: to add layers if there is room, else to evolve its last.

        It ends before any layer that the parameters no longer allow. The others are measured
        again, since the rows or their weights may have changed.
        """
        state = state.with_features(self.output.model_features)
        ops = params.evolution.ops
        programs = state.programs[: params.n_layers]
        self.layers = list(takewhile(lambda program: program.uses_only(ops), programs))
        if len(self.layers) == params.n_layers:
            last = self.layers.pop()
            survivors = state.survivors if len(state.programs) == params.n_layers else [last]
            self.survivors = list(filter(params.evolution.can_hold, survivors))
            self.is_resumed = True
        if self.layers:
            errors = squared_errors(data.problem(self.output), self.layers)
            self.best_layer = int(errors.argmin())
            self.squared_error = float(errors[self.best_layer])

    def extend(self, results: Sequence[Any], validator: "Validator | None") -> None:
        """Add the best of the runs' programs as a layer.

        The ``validator`` judges layers on held-out rows. Without it, the training rows decide.
        """
        if len(results) == 1 and not self.layers:
            validator = None  # there is nothing to choose
        losses = [
            validator.loss(self, [*self.layers, layer.champion]) if validator else run.metrics.loss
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
        self.records += [
            RunRecord(self.output.class_index, layer=len(self.layers), kept=other is run, run=other)
            for _, other in results
        ]
        if is_better or not self.members:
            self.members = layer.members
        if is_better:
            self.best_layer = len(self.layers)
            self.squared_error = run.metrics.squared_error
        self.layers.append(layer.champion)
        self.survivors = layer.survivors
        self.is_resumed = False

    def state(self) -> ChainState:
        """Return what a warm start needs of the chain."""
        return ChainState(
            class_index=self.output.class_index,
            features=self.output.model_features,
            programs=tuple(self.layers),
            survivors=tuple(self.survivors),
            best_layer=self.best_layer,
            loss=self.squared_error,
        )
