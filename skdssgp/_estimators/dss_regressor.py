"""The regressor that is one short formula."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._evolution.linear_gp import LinearGP, configured_evolution
from .._formula.terms.operators import parse_function_set
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.printing import function_text
from .._glm.losses.base import Loss
from .._glm.losses.regression import regression_loss
from .._model.forgetting import without_unread_cells
from .._model.state import SymbolicState
from .._symbolic.params import SymbolicParams, Vocabulary, default_evolution
from .._symbolic.rows import plain_feature
from .._symbolic.trainer import train_symbolic
from .._training.context import FitContext
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from .._utils.typing import Floats
from .._utils.validation import check_integer
from ..subsets import SubsetStrategy
from .constraints import parse_terms
from .docstrings import with_shared_docstring
from .paper import checked_strategy
from .regressor import BaseGPRegressor
from .storage.reading import read_symbolic_state

DEFAULT_FUNCTIONS = ("add", "sub", "mul", "div", "pow", "sqrt", "log", "exp", "sin", "cos", "tanh")
_MAX_INSTRUCTIONS = 200


@with_shared_docstring
class DSSGPRegressor(BaseGPRegressor):
    """One short formula for a number, with fitted constants: symbolic regression.

    Each round extends the best formulas of each size by a piece, and evolves them as linear
    programs on subsets of the rows. The model is the formula that describes the data most
    briefly, so noise adds no terms. It minimises the squared error. See :doc:`/regression`.

    Parameters
    ----------
    function_set : sequence of str, optional
        What formulas are made of, beside real constants: by default "add", "sub", "mul", "div",
        "pow", "sqrt", "log", "exp", "sin", "cos" and "tanh". There are also "min", "max", "abs",
        "compare", "gate" and "hinge", and :ref:`your own <own_operators>`, such as
        ``"hill(x, k) = x / (x + k)"``.
    max_instructions : int, default=40
        A hard limit on the instructions of the formula, at most 200. Its intercept and an overall
        factor take none.
    initial_formulas : list of str, default=None
        Formulas to start from, in the language of :doc:`/terms`, such as ``"v * s / (2.0 + s)"``.
        Their numbers are refitted, and the functions that they use join the ``function_set``.
    max_rounds : int, default=20
        The budget: the most rounds of a run. It ends earlier if a formula is exact, or if half as
        many rounds in a row bring no better one. With 0, only ``initial_formulas`` are fitted.
    strategy : SubsetStrategy, default=None
        Chooses the rows that evolution sees; None means ``HierarchicalDSS()``. Its two classes are
        the targets above and below the median, and a program misses the rows where its error is
        above its mean. Evolution ends when the strategy does.
    evolver : LinearGP, default=None
        The shape of the programs that evolve, and the rates at which they vary.
    population_size : int, default=125
        Programs in the population of the evolver. 0 turns it off.
    n_runs : int, default=1
        Independent searches. The front has the best formulas of all.
    {common}

    Attributes
    ----------
    {attributes}
    front_ : dict
        A table for ``pd.DataFrame``, with the best formula of each size that beats all shorter
        ones, from the constant to the fitted one: its ``text``, ``n_instructions``, and its mean
        squared error ``loss`` and the root ``error`` of that on a held-out fifth of the rows. After
        that is measured, the numbers are refitted with those rows too.

    Examples
    --------
    >>> import numpy as np
    >>> from skdssgp import DSSGPRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (1000, 3))
    >>> model = DSSGPRegressor(random_state=0).fit(X, 3 * X[:, 0] / (2 + X[:, 1]))
    >>> model.front_["text"][-1]
    '3 * x0 / (x1 + 2)'
    """

    # The report and the standard errors ask a regressor for its loss.
    loss: ClassVar = "squared_error"
    _front_loss = "loss"
    _state: SymbolicState
    _read_state = staticmethod(read_symbolic_state)

    def __init__(
        self,
        *,
        function_set: Sequence[str] = DEFAULT_FUNCTIONS,
        max_instructions: int = 40,
        initial_formulas: Sequence[str] | None = None,
        max_rounds: int = 20,
        strategy: SubsetStrategy | None = None,
        evolver: LinearGP | None = None,
        population_size: int = 125,
        n_runs: int = 1,
        frequency_weights: bool | str = "auto",
        categorical_features: Any = None,
        clip: bool = False,
        max_samples: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.function_set = function_set
        self.max_instructions = max_instructions
        self.initial_formulas = initial_formulas
        self.max_rounds = max_rounds
        self.strategy = strategy
        self.evolver = evolver
        self.population_size = population_size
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for the formula.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, memory map, sparse matrix, list of rows or of dicts, or pandas, polars or
            Arrow frame; or a lazy table of polars, pyarrow, DuckDB or Dask (:doc:`/large_data`).
            Text, dates and missing values are allowed.
        y : array-like of shape (n_samples,) or str
            The values to predict, or the name of their column.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Weights of the rows, such as the inverse variances of their errors, or the name of their
            column. A row of weight zero has no effect.
        groups : array-like of shape (n_samples,) or str, default=None
            A label for each row's group, or the name of their column. The rows that are held out
            are whole groups (:ref:`groups`).

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit((X, y, sample_weight, groups))

    def _settings(self) -> tuple[SymbolicParams, list[ParsedTerm]]:
        """Return the checked settings of the search, and the parsed ``initial_formulas``."""
        check_integer("max_instructions", self.max_instructions, 1, _MAX_INSTRUCTIONS)
        check_integer("max_rounds", self.max_rounds, 0)
        if self.population_size != 0:
            check_integer("population_size", self.population_size, 4, 100_000)
        functions = parse_function_set(self.function_set)
        defaults = default_evolution(functions.ops, self.population_size)
        evolution = configured_evolution(self.evolver, defaults)
        params = SymbolicParams(
            Vocabulary.of(functions),
            int(self.max_instructions),
            int(self.max_rounds),
            evolution if evolution.size and evolution.ops else None,
            checked_strategy(self.strategy),
            self.n_runs,
        )
        return params, parse_terms(self.initial_formulas, "initial_formulas", functions.operators)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._settings()

    def _formulas(self) -> list[ParsedTerm]:
        return self._settings()[1]

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        ((_, *readings),) = preprocessor.one_vs_rest(indices, ())
        columns = preprocessor.table.columns
        searched, kept = (
            tuple(plain_feature(f, columns[f.column].kind.is_temporal, self.clip) for f in features)
            for features in readings
        )
        return [OutputSpec(0, searched, kept)]

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        return regression_loss(self.loss, None, 1.5, data.y, None, data.weights)

    def _loss_name(self) -> str:
        return "squared error"

    def _train(self, context: FitContext) -> SymbolicState:
        return train_symbolic(context, *self._settings())

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        losses = np.array([formula.loss for formula in state.front])
        self.front_ = {
            "text": [function_text(own.function, state.model.columns) for own in state.front],
            "n_instructions": np.array([own.function.n_instructions for own in state.front]),
            "loss": losses,
            "error": np.sqrt(losses),
        }

    def pruned(self, max_instructions: int) -> Self:
        """Return the longest formula on ``front_`` that fits a limit, without refitting.

        Parameters
        ----------
        max_instructions : int
            The most instructions that the formula may have.

        Returns
        -------
        estimator
            A fitted copy; this estimator is unchanged.
        """
        check_is_fitted(self)
        check_integer("max_instructions", max_instructions, 0)
        limit = min(max(max_instructions, 1), _MAX_INSTRUCTIONS)
        smaller = copy.deepcopy(self).set_params(max_instructions=limit)
        n_formulas = np.count_nonzero(self.front_["n_instructions"] <= max_instructions)
        smaller._set_fitted_state(without_unread_cells(self._state.truncated(int(n_formulas))))
        return smaller

    def staged_predict(self, X: ArrayLike) -> Iterator[Floats]:
        """Yield the predictions of each formula on ``front_``, from the shortest to the fitted one.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The columns that were given to ``fit``.

        Yields
        ------
        ndarray
            As from :meth:`predict`.
        """
        check_is_fitted(self)
        for size in self.front_["n_instructions"].tolist():
            yield self.pruned(size).predict(X)
