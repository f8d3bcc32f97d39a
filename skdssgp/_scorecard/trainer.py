"""The fitted state of a scorecard, from that of the estimator which it is made of."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from .._data import Table
from .._model.state import CardState, FittedState
from .._parallel.blas import one_blas_thread
from .._prediction.importances import permutation_importances
from .._prediction.predictor import Predictor
from .._preprocessing.problem import TrainingSet
from .._training.summaries import summarised
from .._utils.decimals import rounded
from .._utils.sampling import SMALL_SAMPLE
from .._utils.typing import Floats
from .fitting import CardParams, fit_card
from .tables import bin_totals


def train_card(source: FittedState, data: TrainingSet, params: CardParams) -> CardState:
    """Return the card of a fit of two classes without interactions, on some rows."""
    problem, table = data.whole_problem(), data.table
    with one_blas_thread():
        card = fit_card(source.model, problem, params)
    model = source.model.with_card(card)
    model = replace(
        model,
        functions=(summarised(model.functions[0], table, on_all_rows=True),),
        constraints=model.constraints._replace(max_terms=None, min_support=params.min_support),
    )
    predictor = Predictor(model)

    def predict(some: Table) -> Floats:
        return expit(predictor.scores(some))[None, None]

    (importances,) = permutation_importances(
        predict, predictor.cost, model.used_columns, problem, SMALL_SAMPLE
    )
    given = data.sample_weight
    weights = np.ones(table.n_rows) if given is None else given.astype(float)
    all_bins = [c.bins for c in card.characteristics]
    # Rounded, so that the shares of a frequency table's row add up to a whole number again.
    counts, events = rounded(bin_totals(all_bins, table, (weights, weights * data.y)), 10).tolist()
    return CardState(
        model,
        source.classes,
        source.n_fits,
        source.records,
        tuple(importances.tolist()),
        (),
        tuple(counts),
        tuple(events),
        n_rows=source.n_rows,
        provenance=source.provenance,
    )
