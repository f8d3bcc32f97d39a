"""The boosted regressor."""

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from .._data.streams import LabelledRows
from .._data.targets import Targets
from .._glm.losses.base import Loss
from .._glm.losses.catalogue import LOSSES
from .._glm.losses.regression import regression_loss
from .._model.model import Link
from .._training.prediction.predictor import Predictor
from .._training.preprocessing.problem import TrainingSet
from .._utils.typing import Floats
from .._utils.validation import check_number, check_option
from ..subsets import SubsetStrategy
from .boosted import DEFAULT_FUNCTIONS, BoostedEstimator
from .docstrings import with_shared_docstring
from .regressor import BaseGPRegressor

# A weight in a model is about the target's size over a term's, and must stay below 1e38.
_MAX_TARGET = 1e24


@with_shared_docstring
class BoostedGPRegressor(BaseGPRegressor, BoostedEstimator):
    """A weighted sum of short terms, for regression.

    It is fitted as :class:`BoostedGPClassifier` is. Where the data follow a law such as
    ``a * b / c``, that is usually the whole model. The units of the target do not matter.

    Parameters
    ----------
    loss : str, default="squared_error"
        One of {losses}.
        With "poisson", "gamma" and "tweedie" the prediction is the exponential of the sum. They
        need ``y >= 0``, and "gamma" needs ``y > 0``.
    quantile : float, default=None
        The quantile to predict with ``loss="quantile"``, between 0 and 1.
    power : float, default=1.5
        With ``loss="tweedie"``, the power of the mean with which the target's variance grows,
        between 1, which is the Poisson loss, and 2, which is the gamma loss.
    max_instructions : int, default=None
        A hard limit on the :ref:`size <size>` of the model, counted in operations, of at most
        10,000. About ten named categories count as one. None allows the search 1,000. On a large
        table, :ref:`category effects <refinement>` may then take the rest of the 10,000.
    {constraints}
    {boosting}
    {common}

    Attributes
    ----------
    {attributes}
    {terms}
    front_ : dict of ndarray
        The pruning path: the ``n_instructions``, ``loss`` and root mean squared ``error`` of nested
        models, from the smallest to the fitted one. The loss is the mean squared or absolute error,
        deviance or pinball loss. They are measured on held-out rows, or on ``X_val``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdssgp import BoostedGPRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (1000, 6))
    >>> BoostedGPRegressor(random_state=0).fit(X, X[:, 0] * X[:, 1] / X[:, 2]).n_instructions_
    3
    """

    _front_loss = "loss"

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        power: float = 1.5,
        max_instructions: int | None = None,
        max_terms: int | None = None,
        min_support: int = 1,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        terms: Sequence[str] | None = None,
        offset: str | None = None,
        max_rounds: int = 100,
        strategy: SubsetStrategy | None = None,
        subset_size: int = 4096,
        population_size: int = 64,
        function_set: Sequence[str] = DEFAULT_FUNCTIONS,
        n_runs: int = 1,
        frequency_weights: bool | str = "auto",
        categorical_features: Any = None,
        clip: bool = True,
        max_samples: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.max_instructions = max_instructions
        self.max_terms = max_terms
        self.min_support = min_support
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.terms = terms
        self.offset = offset
        self.max_rounds = max_rounds
        self.strategy = strategy
        self.subset_size = subset_size
        self.population_size = population_size
        self.function_set = function_set
        self.n_runs = n_runs
        self.frequency_weights = frequency_weights
        self.categorical_features = categorical_features
        self.clip = clip
        self.max_samples = max_samples
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("loss", self.loss, tuple(LOSSES))
        if self.loss == "quantile" or self.quantile is not None:
            check_number("quantile", self.quantile, 0, 1, strict=True)
        check_number("power", self.power, 1, 2)

    def _read_targets(
        self, rows: LabelledRows, classes: NDArray[Any] | None, subject: str
    ) -> Targets:
        targets = super()._read_targets(rows, classes, subject)
        if abs(targets.y).max() > _MAX_TARGET:
            raise ValueError(
                f"y has a value too large: the limit is {_MAX_TARGET:g}. Give it in larger units."
            )
        if self._link() is not Link.LOG:
            return targets
        if LOSSES[self.loss].parameter_of(self) == 2 and targets.y.min() <= 0:
            raise ValueError(f"loss={self.loss!r} requires strictly positive y, as its power is 2.")
        if targets.y.min() < 0 or not targets.y.any():
            raise ValueError(f"loss={self.loss!r} requires non-negative y and sum(y) > 0.")
        return targets

    def _link(self) -> Link:
        return LOSSES[self.loss].link

    def _loss_name(self) -> str:
        return f"{self.loss} loss".replace("_error loss", " error")

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        parameter = LOSSES[self.loss].parameter_of(self)
        return regression_loss(
            self.loss, parameter, data.y, offsets=data.offsets, weights=data.weights
        )

    def _default_budget(self, n_outputs: int) -> int:
        return 1000

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The tags are read before the parameters are checked.
        log_link_losses = [name for name, loss in LOSSES.items() if loss.link is Link.LOG]
        tags.target_tags.positive_only = self.loss in log_link_losses
        return tags

    def staged_predict(self, X: ArrayLike) -> Iterator[Floats]:
        """Yield the predictions of each model on ``front_``, from the smallest to the fitted one.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Yields
        ------
        ndarray
            As from :meth:`predict`.
        """
        yield from self._staged(X, Predictor.predictions)
