"""Folding the sigmoid of a ``CalibratedClassifierCV`` into the weights of its model."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..._model.bands import ScoreBands
from ..._model.card import Card
from ..._model.model import Link, Model


def calibrated_part(wrapper: Any) -> Any:
    """Return the one calibrated classifier of a wrapper, or raise if it is not a sigmoid of one."""
    check_is_fitted(wrapper)
    if wrapper.method != "sigmoid":
        raise ValueError(
            f"CalibratedClassifierCV needs method='sigmoid' to be exported; got {wrapper.method!r}."
        )
    if len(wrapper.calibrated_classifiers_) > 1:
        raise ValueError(
            "CalibratedClassifierCV averages several models. Put one fitted model in a "
            "FrozenEstimator, or set ensemble=False."
        )
    return wrapper.calibrated_classifiers_[0]


def recalibrated(model: Model, part: Any) -> Model:
    """Return the model whose score is the log-odds that a `calibrated_part` gives."""
    if model.link is not Link.LOGIT:
        raise ValueError("CalibratedClassifierCV can be exported only with two classes.")
    (function,) = model.functions
    (sigmoid,) = part.calibrators
    slope = -float(sigmoid.a_)
    shift = -float(sigmoid.b_)
    if function.calibration:
        raise ValueError(
            "The model under CalibratedClassifierCV has a calibration of its own, and an export "
            "cannot hold both. Fit it with calibrate=False."
        )
    if not slope > 0:
        raise ValueError(
            "CalibratedClassifierCV has found that higher scores are no more likely to be of the "
            "second class. Check the labels that it was given."
        )
    weights = tuple(slope * weight for weight in function.weights)
    function = replace(function, weights=weights, intercept=slope * function.intercept + shift)
    if card := model.card:
        card = Card.exact(card.characteristics, slope * card.intercept + shift, slope * card.slope)
        function = replace(model.with_card(card).functions[0], summaries=function.summaries)
    if bands := model.bands:
        bands = ScoreBands(tuple(slope * edge + shift for edge in bands.edges), bands.shares)
    return replace(model, functions=(function,), card=card, bands=bands, threshold=0.0)
