"""The fitted state of a scorecard, from that of the estimator which it is made of."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data import Table, TableReader
from ..._data.streams import Batch, Strata, WholeTable
from ..._data.targets import encode_labels
from ..._model.card import Card
from ..._model.model import Model
from ..._model.state import CardState, FittedState
from ..._training.fingerprints import fingerprinted
from ..._training.parallel.blas import one_blas_thread
from ..._training.prediction.importances import model_importances
from ..._training.preprocessing.problem import TrainingSet
from ..._training.summaries import profiled
from ..._utils.decimals import rounded
from ..._utils.sampling import SMALL_SAMPLE
from ..._utils.typing import Floats, Mask
from .fitting import CardParams, fit_card
from .tables import bin_totals


def _totals(card: Card, table: Table, is_event: Mask, sample_weight: Any) -> Floats:
    """Return the weight in each of a card's bins, and that of its events."""
    weights = np.ones(table.n_rows) if sample_weight is None else sample_weight.astype(float)
    return bin_totals([c.bins for c in card.characteristics], table, (weights, weights * is_event))


def _batch_totals(model: Model, card: Card, classes: NDArray[Any], batch: Batch) -> Any:
    """Return the `_totals` of a batch, or 0 if it has no weight."""
    strata = Strata.of(batch.y, batch.weights, is_regression=False)
    if not len(strata.rows):
        return 0
    reader = TableReader(model.columns, [c.bins.column for c in card.characteristics])
    y = strata.cells.mapped(encode_labels(np.array(strata.cells.values), classes).tolist())
    table = reader.read(batch.source.take(strata.rows))
    return _totals(card, table, y == model.event, strata.weights)


def train_card(
    source: FittedState, event: int, data: TrainingSet, whole: WholeTable | None, params: CardParams
) -> CardState:
    """Return the card of a fit of two classes without interactions, on some rows.

    If those are a sample, the bins are counted on the ``whole`` table.
    """
    of_event = replace(source.model, event=event).for_event("A scorecard")
    problem = replace(data, y=(data.y == event).view(np.uint8)).whole_problem()
    with one_blas_thread():
        model = of_event.with_card(fit_card(of_event, problem, params))
    constraints = model.constraints.on_columns(set(model.listed_columns))
    constraints = constraints._replace(max_terms=None, min_support=params.min_support)
    model = replace(model, constraints=constraints)
    state = card_state(source, model if event else model.mirrored(), data, whole)
    function = fingerprinted(state.model.functions[0], data, range(model.n_terms))
    return replace(state, model=replace(state.model, functions=(function,)))


def card_state(
    source: FittedState, model: Model, data: TrainingSet, whole: WholeTable | None
) -> CardState:
    """Return the state of a card that was fitted on some rows, with the records of a ``source``."""
    model = profiled(model, data)
    card = model.card
    assert card
    if whole:
        of_batch = partial(_batch_totals, model, card, source.classes)
        totals: Any = sum(whole.map(of_batch, is_watched=False))
    else:
        totals = _totals(card, data.table, data.y == model.event, data.sample_weight)
    # Rounded, so that the shares of a frequency table's row add up to a whole number again.
    counts, events = rounded(totals, 12).tolist()
    return CardState(
        model=model,
        classes=source.classes,
        n_fits=source.n_fits,
        records=source.records,
        importances=model_importances(model, data.whole_problem(), SMALL_SAMPLE),
        warm_starts=(),
        counts=tuple(counts),
        events=tuple(events),
        n_rows=source.n_rows,
        provenance=source.provenance,
    )
