"""`partial_fit`, for the two DSS classifiers that are not cascades."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data import (
    CategoryEvidence,
    Source,
    declared_categorical,
    read_training_table,
)
from .._data.cells import Numbers
from .._data.frequencies import count_repeats
from .._data.reservoir import Reservoir, copy_rows
from .._data.streams import LabelledRows, rows_in_memory
from .._data.targets import Targets, encode_labels, find_classes, read_labels
from .._data.weights import combine_weights, read_weights
from .._model.features import Column, Kind
from .._training.preprocessing.problem import TrainingSet
from .base import Labelled
from .paper import PaperClassifier
from .start import FitStart


class IncrementalClassifier(PaperClassifier):
    """Adds ``partial_fit``, which trains on a reservoir sample of all chunks so far."""

    _reservoir: Reservoir

    def _fit(self, given: Labelled, validation: Labelled | None = None) -> Self:
        super()._fit(given, validation)
        self.__dict__.pop("_reservoir", None)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Continue the fit with one more chunk of rows.

        The estimator keeps a uniform sample of all chunks so far, of at most about 50,000 rows and
        with extra room for rare classes. Each call updates the sample, and continues the search on
        it. A chunk may therefore have only one class, or new categories.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The chunk, in any form that ``fit`` takes but a lazy one.
        y : array-like of shape (n_samples,) or str
            Its labels, or the name of their column.
        classes : array-like, default=None
            All the labels of the stream. Needed on the first call.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._start_fit(resume=True) as start:
            self._add_chunk(rows_in_memory(X, y, sample_weight), classes, start)
        return self

    def _add_chunk(self, chunk: LabelledRows, classes: Any, start: FitStart) -> None:
        source = chunk.source
        resume = start.resume
        if classes is None and not resume:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = self.classes_ if classes is None else find_classes(np.asarray(classes))
        if len(known) < 2:
            raise ValueError("classes has only one class; two are needed.")
        if resume:
            if known.tolist() != self.classes_.tolist():
                raise ValueError(f"classes={classes!r} is not the same as on the last call.")
            source = self._match_columns(source)
        earlier = self._state.model.columns if resume else ()
        declared = declared_categorical(source, self.categorical_features)
        declared |= {k for k, column in enumerate(earlier) if column.categories is not None}
        codes = encode_labels(read_labels(chunk.y, source.n_rows), known)
        sample_weight = 1.0 if chunk.sample_weight is None else chunk.sample_weight
        weights = read_weights(sample_weight, source.n_rows)
        assert weights is not None

        reservoir = getattr(self, "_reservoir", Reservoir.empty(len(source.names), len(known)))
        rng = np.random.default_rng([start.seed, start.n_fits, 1])
        reservoir = reservoir.after(partial(copy_rows, source, declared), codes, weights, rng)
        if resume and self._would_forget_a_class(reservoir):
            self._reservoir = reservoir
            return
        sample = Source(reservoir.cells, source.names, source.naming)
        targets = Targets(
            known, reservoir.labels, weights=None, sample_weight=reservoir.weights, rows=None
        )
        repeats = count_repeats(sample, targets, self.frequency_weights)
        ordered = {k: source.ordered_categories(k) for k in declared}
        evidence = CategoryEvidence(repeats, named=self._named_labels(), ordered=ordered)
        table = read_training_table(sample, sorted(declared), evidence=evidence)
        table = replace(table, columns=_with_booleans(table.columns, source, earlier))
        weights = reservoir.representative_weights()
        combined = combine_weights(reservoir.labels, known, weights, self.class_weight)
        data = TrainingSet(table, reservoir.labels, combined, sample_weight=weights)
        data = self._with_groups(data, repeats)
        state = self._fit_training_set(sample, data, known, start)
        self._set_fitted_state(replace(state, n_rows=table.n_rows))
        self._reservoir = reservoir

    def _would_forget_a_class(self, reservoir: Reservoir) -> bool:
        """Return whether the sample lacks a learnt class, as it may after `fit` or `load`."""
        learnt = np.unique(self.runs_["class_index"]).tolist()
        seen = reservoir.totals > 0
        return bool(learnt) and not (seen[learnt].all() and seen.sum() > 1)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        reservoir = state["attributes"].pop("_reservoir", None)
        return state | {"reservoir": reservoir and dict(vars(reservoir))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state["reservoir"]:
            self._reservoir = Reservoir(**state["reservoir"])


def _with_booleans(
    columns: Sequence[Column], chunk: Source, earlier: Sequence[Column]
) -> tuple[Column, ...]:
    """Return the columns with the boolean ones marked again: the sample has them as floats."""
    marked = list(columns)
    for k, column in enumerate(columns):
        if column.kind is Kind.NUMBER:
            cells = chunk.cells(k, np.zeros(1, np.int64))
            is_boolean = isinstance(cells, Numbers) and cells.kind is Kind.BOOLEAN
            if is_boolean or (earlier and earlier[k].kind is Kind.BOOLEAN):
                marked[k] = replace(column, kind=Kind.BOOLEAN)
    return tuple(marked)
