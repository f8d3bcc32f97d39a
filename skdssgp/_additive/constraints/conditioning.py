"""Preparing the user's terms for a solver that works in float32 and does not shrink them."""

from collections.abc import Sequence

import numpy as np

from ..._formula.signs import weight_sign
from ..._glm.design import Candidates
from ..._glm.penalty import Penalty, TermTraits
from ..._glm.rows import Rows
from ..._glm.solver import StepwiseGLM
from ..._model.constraints import Constraints
from ..._model.features import Feature
from ..._model.model import Link
from ..._model.operators import N_REGISTERS
from ..._utils.floats import TINY
from ..._utils.typing import Floats32, Mask
from .given import GivenTerm, centre_and_unit

# If the other terms leave less than this share of a term's spread, float32 blurs what is left.
_BLURRED = 0.05
# Less than this share is only rounding.
_ROUNDING = 1e-11
# Terms are compared if they are at least this correlated.
_RELATED = 0.9
# The most earlier terms that are subtracted from one, each of which lengthens its program.
_MAX_REMOVED = 8
# A ridge that only keeps the weights finite.
_FAINT_RIDGE = 1e-3


def decorrelated(
    terms: Sequence[GivenTerm], features: Sequence[Feature], constraints: Constraints
) -> list[GivenTerm]:
    """Return the terms, where each has had any earlier ones ``removed`` that it nearly repeats.

    An example is ``year**2`` after ``year``. A term whose weight has a sign stays as it is.
    """
    result = [*terms]
    free = [
        k
        for k, term in enumerate(terms)
        if weight_sign(term.program, features, constraints) == 0
        and term.program.registers[-1] < N_REGISTERS - 1
    ]
    if len(free) < 2:
        return result
    values = np.array([(terms[k].sample - terms[k].centre) * terms[k].unit for k in free])
    values -= values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(values, axis=1) + TINY
    values /= lengths[:, None]
    correlations = np.abs(np.tril(values @ values.T, -1))
    for place, k in enumerate(free):
        related = np.flatnonzero(correlations[place] > _RELATED)[:_MAX_REMOVED]
        weights = np.linalg.lstsq(values[related].T, values[place])[0]
        if not _ROUNDING < np.linalg.norm(values[place] - weights @ values[related]) < _BLURRED:
            continue
        rest = terms[k].sample
        removed = []
        for other, weight in zip(related.tolist(), weights.tolist(), strict=True):
            earlier = terms[free[other]]
            factor = weight * (lengths[place] / terms[k].unit) / (lengths[other] / earlier.unit)
            removed.append((free[other], earlier.program, float(factor)))
            rest = rest - factor * earlier.sample
        centre, unit = centre_and_unit(rest)
        result[k] = terms[k]._replace(centre=centre, unit=unit, removed=tuple(removed))
    return result


def are_separating(outputs: Floats32, rows: Rows, rng: np.random.Generator) -> Mask:
    """Return for each term whether its best weight is infinite, on its own or with all the others.

    That is so if it parts a class from the rest, or under a log link marks only targets of zero.
    """
    found = np.zeros(len(outputs), bool)
    if rows.loss.link is Link.IDENTITY:
        return found
    has_weight = rows.weights > 0
    values = outputs[:, has_weight]
    for is_event in rows.y[:, has_weight] > 0:
        if is_event.all() or not is_event.any():
            continue
        # Under a log link, a row with events holds its own score down.
        others = values if rows.loss.link is Link.LOG else values[:, ~is_event]
        events = values[:, is_event]
        found |= (events.min(axis=1) >= others.max(axis=1)) | (
            events.max(axis=1) <= others.min(axis=1)
        )
    if rows.loss.link is Link.LOG or len(outputs) == 1:
        return found
    terms = Candidates.of(range(len(outputs)), outputs, [TermTraits(0, 1.0)] * len(outputs))
    scores = StepwiseGLM.fitted(rows, Penalty(0.0, _FAINT_RIDGE), terms, rng).scores[:, has_weight]
    probabilities = rows.loss.inverse_link(scores)
    for risks, is_event in zip(probabilities, rows.y[:, has_weight] > 0, strict=True):
        if risks[is_event].min(initial=np.inf) > risks[~is_event].max(initial=-np.inf):
            return np.ones(len(outputs), bool)
    return found
