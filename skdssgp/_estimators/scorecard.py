"""The scorecard classifier."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._additive.scorecard.editing import with_points
from .._additive.scorecard.effects import check_additive
from .._additive.scorecard.fixed import check_bins, fixed_bins
from .._additive.scorecard.refitting import refitted_card
from .._additive.scorecard.tables import card_table
from .._additive.scorecard.trainer import CardParams, train_card
from .._data import Table, TableReader
from .._data.streams import LabelledRows, predict_in_batches
from .._data.targets import Targets, find_event
from .._data.weights import class_totals
from .._glm.losses.links import probabilities
from .._model.card import Card
from .._model.forgetting import without_unread_cells
from .._model.model import Model, checked_event
from .._model.state import CardState
from .._training.parallel.blas import one_blas_thread
from .._training.prediction.predictor import Predictor
from .._utils.typing import Indices
from .._utils.validation import check_integer, check_number
from .additive_classifier import AdditiveClassifier
from .base import Labelled
from .boosted_classifier import BoostedGPClassifier
from .classifier import BaseGPClassifier, FittedClassifier
from .constraints import shapes_by_name
from .fitted import model_of
from .new_rows import as_refitted, read_refit, read_rows, training_set
from .storage.reading import read_card_state

# The rows that a bin needs by default.
_MIN_SUPPORT = 30
# In a small table, this share of the rows is enough.
_MIN_SHARE = 0.05
_NEEDS_SUM = "A scorecard needs an estimator whose model is a sum of terms."


def _points(predictor: Predictor, table: Table) -> Indices:
    card: Any = predictor.model.card
    return card.totals_of(predictor.scores(table))


def _check_source(model: Model) -> None:
    if not model.is_sum_of_terms:
        raise ValueError(_NEEDS_SUM)
    if model.has_offset:
        raise ValueError("A scorecard cannot hold an offset. Give that formula in terms instead.")
    check_additive(model, "A scorecard")


def _read_two_classes(estimator: BaseGPClassifier, given: Labelled) -> tuple[LabelledRows, Targets]:
    known = getattr(estimator, "classes_", None)
    match = (lambda source: source) if known is None else estimator._match_columns
    rows, targets = read_rows(estimator, given, known, match)
    if len(targets.classes) > 2:
        raise ValueError(
            "Only binary classification is supported. A scorecard has one score, and there are "
            f"{len(targets.classes)} classes."
        )
    return rows, targets


class _ReadOnlyTable(dict[str, NDArray[Any]]):
    """A table that refuses edits, since they would change no prediction. A copy is a plain dict."""

    def __init__(self, columns: dict[str, NDArray[Any]]) -> None:
        super().__init__(columns)
        for values in columns.values():
            values.flags.writeable = False

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError(
            "The tables of a card are read-only. To change its points, use with_points."
        )

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The tables of a card are dicts, and have no attribute {name!r}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class ScorecardClassifier(FittedClassifier):
    """A scorecard: each column gives a row whole points, and their total determines its risk.

    The ``estimator`` is fitted without interactions. Each column's effect is then cut into bins,
    and the points of all bins are fitted together. They rise and fall where the effect does, so the
    card keeps the estimator's ``monotonic_cst``. See :doc:`/scorecards`.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of this package that learns the effects. None means
        ``BoostedGPClassifier(monotonic_cst="auto", random_state=0)``. A clone of it is fitted with
        ``interaction_cst="no_interactions"``, unless it is in a ``FrozenEstimator``. An entry of
        its ``terms`` such as ``"usage == -1"`` names a :ref:`special code <special_codes>`, which
        gets its own bin.
    pdo : float, default=20
        The points that double the odds against the event; from 1 to 1,000.
    base_points : float, default=600
        The points at ``base_odds``. They are shared among the columns.
    base_odds : float, default=50
        The odds against the event at ``base_points``: 50 means one event to 50 other rows.
    max_bins : int, default=8
        The most intervals, or groups of categories, in a column. The bins for special codes,
        "other" and "missing" do not count.
    min_support : int, default=None
        The fewest training rows in a bin, except that of a special code. If "other" or "missing"
        has fewer, it shares the points of another bin. None means 30, or 5% of a small table. If
        the estimator has a larger ``min_support``, that applies.
    max_columns : int, default=None
        The most columns on the card.
    max_points : int, default=None
        If given, the card is a simple risk score, as used in clinics. Each bin has from 0 to this
        many points, at most 100, and more points mean a higher risk. The points are chosen for the
        least log loss, and ``pdo``, ``base_points`` and ``base_odds`` do not apply.
    pos_label : label, default=None
        The class that is the event (:ref:`pos_label`). None means the estimator's, or else
        ``classes_[1]``. If that is a text label with over 60% of the rows, ``fit`` asks you to set
        ``pos_label``.
    bins : dict, default=None
        The bins of some columns, by name or index: the upper edges of intervals, as in
        ``{"age": [30, 50]}``, or groups of categories, as in ``{"home": [["own"], ["rent",
        "other"]]}``. These columns are always on the card, and neither ``max_bins`` nor
        ``min_support`` applies to these bins.

    Attributes
    ----------
    card_ : dict
        A table for ``pd.DataFrame``, as from :func:`skdssgp.explain.scorecard` on the training
        rows. It is read-only: see :meth:`with_points`.
    risk_table_ : dict
        A table for ``pd.DataFrame``: all ``points`` from the least total to the greatest, and the
        ``risk`` of each, which is the probability of the event.
    monotonic_cst_ : dict
        The direction, peak or valley of the risk in each column that the estimator constrained.
    estimator_ : estimator
        The fitted estimator. The card does not need it, and :func:`save` leaves it out.
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The names of the columns, if they had any.
    feature_importances_ : ndarray of shape (n_features,)
        How far shuffling each column moves the card's predictions of the training rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skdssgp import ScorecardClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> card = ScorecardClassifier(max_columns=3, max_points=5).fit(X, y)
    >>> bool(card.points(X).max() <= 15)
    True
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    _state: CardState
    _read_state = staticmethod(read_card_state)

    def __init__(
        self,
        estimator: Any = None,
        pdo: float = 20,
        base_points: float = 600,
        base_odds: float = 50,
        max_bins: int = 8,
        min_support: int | None = None,
        max_columns: int | None = None,
        max_points: int | None = None,
        pos_label: Any = None,
        bins: Any = None,
    ) -> None:
        self.estimator = estimator
        self.pdo = pdo
        self.base_points = base_points
        self.base_odds = base_odds
        self.max_bins = max_bins
        self.min_support = min_support
        self.max_columns = max_columns
        self.max_points = max_points
        self.pos_label = pos_label
        self.bins = bins

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator, and make the card.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Any table that :meth:`BoostedGPClassifier.fit` takes.
        y : array-like of shape (n_samples,) or str
            Labels of two classes, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column. A row of weight zero has no effect.
        groups : array-like of shape (n_samples,) or str, default=None
            A label for each row's group, or the name of their column (:ref:`groups`).

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        estimator = self._estimator()
        # Read first, so that labels which cannot have a card are refused before the fit.
        rows, targets = _read_two_classes(estimator, (X, y, sample_weight, groups))
        pos_label = estimator.pos_label if self.pos_label is None else self.pos_label
        totals = class_totals(targets.y, targets.sample_weight, 2)
        event = find_event(pos_label, targets.classes, totals)
        event = checked_event(event, targets.classes.tolist(), "A scorecard")
        if not isinstance(self.estimator, FrozenEstimator):
            estimator.set_params(pos_label=pos_label).fit(X, y, sample_weight, groups=groups)
        model = model_of(estimator)
        _check_source(model)
        model, fixed = fixed_bins(self.bins, model, rows.source)
        reader = TableReader(model.columns, range(len(model.columns)))
        data = training_set(estimator, reader, rows, targets)
        default = min(_MIN_SUPPORT, math.ceil(_MIN_SHARE * data.table.n_represented))
        min_support = max(self.min_support or default, model.constraints.min_support)
        params = CardParams(
            pdo=float(self.pdo),
            base_points=float(self.base_points),
            base_odds=float(self.base_odds),
            max_bins=self.max_bins,
            min_support=int(min_support),
            max_columns=self.max_columns,
            max_points=self.max_points,
            fixed=fixed,
        )
        source = replace(estimator._state, model=model)
        state = train_card(source, event, data, whole=rows.whole, params=params)
        self._set_fitted_state(without_unread_cells(state))
        self.estimator_ = estimator
        return self

    def _check_parameters(self) -> None:
        check_number("pdo", self.pdo, 1, 1000)
        check_number("base_points", self.base_points, -1e5, 1e5)
        check_number("base_odds", self.base_odds, 0, math.inf, strict=True)
        check_integer("max_bins", self.max_bins, 1)
        for name, most in ("min_support", math.inf), ("max_columns", math.inf), ("max_points", 100):
            value = getattr(self, name)
            if value is not None:
                check_integer(name, value, 1, most)
        check_bins(self.bins)
        if len(self.bins or ()) > (self.max_columns or math.inf):
            raise ValueError(
                f"max_columns is {self.max_columns}, but bins has {len(self.bins)} columns, which "
                "are all kept."
            )

    def _estimator(self) -> Any:
        """Return the estimator that is frozen, or else the clone to fit."""
        if self.estimator is None:
            return BoostedGPClassifier(
                monotonic_cst="auto", interaction_cst="no_interactions", random_state=0
            )
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        estimator = self.estimator.estimator if is_frozen else self.estimator
        if not isinstance(estimator, AdditiveClassifier):
            raise TypeError(
                "estimator must be a classifier of skdssgp, such as BoostedGPClassifier; got "
                f"{type(estimator).__name__}. Put a Pipeline or a search around the scorecard."
            )
        estimator._check_parameters()
        if is_frozen:
            return estimator
        unfitted = clone(estimator)
        if not unfitted._is_sum_of_terms():
            raise ValueError(_NEEDS_SUM)
        return unfitted.set_params(interaction_cst="no_interactions")

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        card: Card = state.model.card
        counts = np.array(state.counts)
        events = np.array(state.events)
        lines = card_table(card.characteristics, state.model.columns, counts, events)
        totals = np.array(card.totals)
        risks = probabilities(card.intercept + card.slope * totals)[:, state.model.event]
        self._card = _ReadOnlyTable(lines)
        self._risk_table = _ReadOnlyTable({"points": totals, "risk": risks})
        self.monotonic_cst_ = shapes_by_name(state.model)

    @property
    def card_(self) -> dict[str, NDArray[Any]]:
        """The card as a table, with an entry for each bin."""
        check_is_fitted(self)
        return self._card

    @property
    def risk_table_(self) -> dict[str, NDArray[Any]]:
        """The risk of each total."""
        check_is_fitted(self)
        return self._risk_table

    def with_points(self, points: ArrayLike) -> Self:
        """Return a card with the same bins and scale, and with points of your own.

        It scores, exports and saves with them. See :ref:`editing_cards`.

        Parameters
        ----------
        points : array-like of shape (n_bins,)
            A whole number for each row of ``card_``.

        Returns
        -------
        estimator
            A fitted copy; this card is unchanged.
        """
        check_is_fitted(self)
        return self._copy_with(with_points(self._state, points))

    def refitted(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        prior_rows: float | None = None,
    ) -> Self:
        """Return a card with the same bins, and with points fitted to new rows.

        The points are shrunk towards the old ones, more strongly if the new rows are few or noisy.
        The risks of those rows add up to their number of events, as nearly as whole points allow.
        The constraints still hold. See :ref:`refitting`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The new rows, which may be lazy. Only the columns that the card reads are needed.
        y : array-like of shape (n_samples,) or str
            Their labels, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, or the name of their column.
        groups : array-like of shape (n_samples,) or str, default=None
            A label for each row's group, or the name of their column. Rows of one group count
            for less than independent rows.
        prior_rows : float, default=None
            How many rows the old points count as. With 0 they count for nothing, and with
            ``math.inf`` only the totals are matched. None lets the new rows decide.

        Returns
        -------
        estimator
            A fitted copy; this estimator is unchanged.
        """
        check_is_fitted(self)
        refit = read_refit(
            self._estimator(), self._state, (X, y, sample_weight, groups), prior_rows
        )
        with one_blas_thread():
            state = refitted_card(self._state, refit, self.max_points)
        return self._copy_with(as_refitted(state, refit))

    def points(self, X: ArrayLike) -> NDArray[np.int64]:
        """Add up each row's points.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            As for :meth:`predict`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The totals. :meth:`decision_function` is a linear function of them.
        """
        return predict_in_batches(X, self._computation(_points))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def learner_of(estimator: Any) -> Any:
    """Return the estimator whose parameters say how rows are weighed: a card's, or else itself."""
    return estimator._estimator() if isinstance(estimator, ScorecardClassifier) else estimator
