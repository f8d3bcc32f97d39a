"""The regressor that is one short formula."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from .._data import Table
from .._data.matching import column_index
from .._data.streams import LabelledRows
from .._data.targets import Targets
from .._evolution.linear_gp import LinearGP, configured_evolution
from .._formula.terms.operators import parse_function_set
from .._formula.terms.parsing import ParsedTerm
from .._formula.terms.printing import function_text
from .._glm.losses.base import Loss
from .._glm.losses.regression import regression_loss
from .._model.features import Column, Feature
from .._model.forgetting import without_unread_cells
from .._model.state import Description, FrontFormula, SymbolicState
from .._symbolic.fitting.noise import LOSSES
from .._symbolic.formulas.vocabulary import Vocabulary
from .._symbolic.inputs.rows import plain_features
from .._symbolic.params import SymbolicParams, default_evolution
from .._symbolic.trainer import train_symbolic
from .._training.context import FitContext
from .._training.preprocessing.preprocessor import Preprocessor
from .._training.preprocessing.problem import OutputSpec, TrainingSet
from .._utils.typing import Floats
from .._utils.validation import check_integer, check_option
from ..subsets import SubsetStrategy
from .base import check_population_size
from .constraints import parse_terms
from .docstrings import with_shared_docstring
from .paper import checked_strategy
from .regressor import BaseGPRegressor
from .storage.reading import read_symbolic_state

DEFAULT_FUNCTIONS = ("add", "sub", "mul", "div", "pow", "sqrt", "log", "exp", "sin", "cos", "tanh")
# The largest value that ``max_instructions`` may have.
_MAX_INSTRUCTIONS = 200
# The paper's size of a population.
_POPULATION_SIZE = 125


def _undescribed(formula: FrontFormula, columns: Sequence[Column]) -> Description:
    """Return the description of a formula that was stored without its constants."""
    text = function_text(formula.function, columns)
    return Description(text=text, form=text, by=None, constants=())


def _constants_table(description: Description, columns: Sequence[Column]) -> dict[str, Any]:
    constants = description.constants
    table: dict[str, Any] = {"name": [constant.name for constant in constants]}
    if description.by is not None:
        # After the categories come missing cells, and then unseen ones.
        labels = *(columns[description.by].categories or ()), None, "(other)"
        table["category"] = [labels[constant.category or 0] for constant in constants]
    table["value"] = np.array([constant.value for constant in constants])
    table["standard_error"] = np.array([constant.standard_error for constant in constants])
    return table


@with_shared_docstring
class DSSGPRegressor(BaseGPRegressor):
    """One short formula for a number, with fitted constants: symbolic regression.

    Each round tries small extensions of the best formulas of each size. The fit returns the formula
    that describes the data most briefly, so that noise adds no terms. See :doc:`/formulas`.

    Parameters
    ----------
    loss : {"squared_error", "relative", "robust"}, default="squared_error"
        What the constants minimise. "relative" is the squared error of the target's logarithm, for
        targets that span orders of magnitude. "robust" takes the errors to follow Student's t, so
        that outliers in up to a fifth of the rows hardly count.
    constants_by : str or int, default=None
        A column of categories. All categories share one formula, and each has its own constants.
    function_set : sequence of str, optional
        What formulas are made of, beside real constants: by default "add", "sub", "mul", "div",
        "pow", "sqrt", "log", "exp", "sin", "cos" and "tanh". The choices are {functions}, and
        :ref:`your own <own_operators>`, such as ``"hill(x, k) = x / (x + k)"``.
    max_instructions : int, default=40
        A hard limit on the instructions of the formula, at most 200. Its intercept and an overall
        factor take none.
    initial_formulas : list of str, default=None
        :ref:`Your own formulas <given_formulas>`, such as ``"v * s / (2.0 + s)"``. Each is fitted
        as it is written and stays in ``front_``. The search starts from them, and the functions
        that they use join the ``function_set``.
    max_rounds : int, default=20
        The most rounds of a run. It ends earlier if a formula is exact, or if half as many rounds
        in a row bring no better one. With 0, only ``initial_formulas`` are fitted.
    strategy : SubsetStrategy, default=None
        Chooses the rows for the evolutionary search, which ends when the strategy does. None means
        ``HierarchicalDSS()``. The strategy sees two classes, the targets above and below the
        median, and a row counts as wrong if a program's error there is above its mean.
    evolver : LinearGP, default=None
        The size of the programs that evolve, and the rates of crossover and mutation.
    population_size : int, default=None
        Programs in the evolutionary search; 0 turns it off. None means 125 if there is a
        ``strategy``, an ``evolver`` or a function beyond the default ones. Otherwise it means 0,
        since evolution finds no smooth law that the rest of the search misses.
    n_runs : int, default=1
        Independent searches. ``front_`` has the best formulas of all.
    {common}

    Attributes
    ----------
    {attributes}
    formula_ : str
        The fitted formula, in the language of :doc:`/terms`. With ``constants_by`` it is ``form_``.
    form_ : str
        The formula with a name for each fitted number, as in ``c1 * s / (s + c2)``. The numbers
        that remain in it are exact.
    constants_ : dict
        A table for ``pd.DataFrame``, with the ``name`` in ``form_``, the ``value`` and the
        ``standard_error`` of each fitted number, and with ``constants_by`` its ``category``.
    front_ : dict
        A table with the best formula of each size, from the constant to beyond the fitted one: its
        ``text``, ``n_instructions``, ``loss`` on rows that its constants were not fitted to, the
        square root of that as ``error``, and whether it ``is_chosen``.

    Examples
    --------
    >>> import numpy as np
    >>> from skdssgp import DSSGPRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (1000, 3))
    >>> model = DSSGPRegressor(random_state=0).fit(X, 3 * X[:, 0] / (2 + X[:, 1]))
    >>> model.formula_
    '3 * x0 / (x1 + 2)'
    """

    population_size: Any
    _front_loss = "loss"
    _state: SymbolicState
    _read_state = staticmethod(read_symbolic_state)

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        constants_by: str | int | None = None,
        function_set: Sequence[str] = DEFAULT_FUNCTIONS,
        max_instructions: int = 40,
        initial_formulas: Sequence[str] | None = None,
        max_rounds: int = 20,
        strategy: SubsetStrategy | None = None,
        evolver: LinearGP | None = None,
        population_size: int | None = None,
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
        self.loss = loss
        self.constants_by = constants_by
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

    def _population_size(self, vocabulary: Vocabulary) -> int:
        if self.population_size is None:
            is_wanted = self.strategy is not None or self.evolver is not None
            return _POPULATION_SIZE if is_wanted or not vocabulary.is_smooth else 0
        if self.population_size != 0:
            check_population_size(self.population_size)
        return self.population_size

    def _settings(self) -> tuple[SymbolicParams, list[ParsedTerm]]:
        """Return the checked settings of the search, and the parsed ``initial_formulas``."""
        check_option("loss", self.loss, LOSSES)
        check_integer("max_instructions", self.max_instructions, 1, _MAX_INSTRUCTIONS)
        check_integer("max_rounds", self.max_rounds, 0)
        functions = parse_function_set(self.function_set)
        vocabulary = Vocabulary.of(functions)
        defaults = default_evolution(functions.ops, self._population_size(vocabulary))
        evolution = configured_evolution(self.evolver, defaults)
        params = SymbolicParams(
            vocabulary=vocabulary,
            max_instructions=int(self.max_instructions),
            max_rounds=int(self.max_rounds),
            evolution=evolution if evolution.size and evolution.ops else None,
            strategy=checked_strategy(self.strategy),
            n_runs=self.n_runs,
            loss=self.loss,
        )
        return params, parse_terms(self.initial_formulas, "initial_formulas", functions.operators)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._settings()

    def _formulas(self) -> list[ParsedTerm]:
        return self._settings()[1]

    def _read_targets(
        self, rows: LabelledRows, classes: NDArray[Any] | None, subject: str
    ) -> Targets:
        targets = super()._read_targets(rows, classes, subject)
        if self.loss == "relative" and not targets.y.all():
            raise ValueError("loss='relative' needs targets that are not 0. Drop those rows.")
        return targets

    def _constants_column(self, table: Table) -> int | None:
        """Return the index of the column ``constants_by``."""
        if self.constants_by is None:
            return None
        k = column_index("constants_by", self.constants_by, table.columns, table.naming)
        if table.columns[k].categories is None:
            raise ValueError(
                f"constants_by names {table.columns[k].name!r}, which holds numbers. List it in "
                "categorical_features too."
            )
        return k

    def _features(
        self, preprocessor: Preprocessor, indices: Sequence[int], warm_starts: Sequence[Any]
    ) -> list[OutputSpec]:
        (output,) = preprocessor.one_vs_rest(indices, warm_starts=())
        columns = preprocessor.table.columns
        constants_column = self._constants_column(preprocessor.table)

        def for_formulas(features: Sequence[Feature]) -> tuple[Feature, ...]:
            return tuple(
                plain
                for feature in features
                if feature.column != constants_column
                for plain in plain_features(feature, columns[feature.column].kind.is_temporal)
            )

        return [OutputSpec(0, for_formulas(output.features), for_formulas(output.model_features))]

    def _loss(self, data: TrainingSet, indices: Sequence[int]) -> Loss:
        return regression_loss(
            "squared_error", parameter=0.0, y=data.y, offsets=None, weights=data.weights
        )

    def _loss_name(self) -> str:
        return "squared error" if self.loss == "squared_error" else f"{self.loss} squared error"

    def _train(self, context: FitContext) -> SymbolicState:
        params, formulas = self._settings()
        return train_symbolic(context, params, formulas, self._constants_column(context.data.table))

    def _set_fitted_state(self, state: Any) -> None:
        super()._set_fitted_state(state)
        columns = state.model.columns
        front = state.front
        losses = np.array([formula.loss for formula in front])
        descriptions = [formula.description or _undescribed(formula, columns) for formula in front]
        self.front_ = {
            "text": [description.text for description in descriptions],
            "n_instructions": np.array([formula.function.n_instructions for formula in front]),
            "loss": losses,
            "error": np.sqrt(losses),
            "is_chosen": np.arange(len(losses)) == state.chosen,
        }
        chosen = descriptions[state.chosen]
        self.formula_ = chosen.text
        self.form_ = chosen.form
        self.constants_ = _constants_table(chosen, columns)

    def _with_first(self, n_formulas: int) -> Self:
        """Return a copy whose model is the longest of the first ``n_formulas`` in ``front_``."""
        return self._copy_with(without_unread_cells(self._state.truncated(n_formulas)))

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
        n_formulas = np.count_nonzero(self.front_["n_instructions"] <= max_instructions)
        limit = min(max(max_instructions, 1), _MAX_INSTRUCTIONS)
        return self._with_first(int(n_formulas)).set_params(max_instructions=limit)

    def staged_predict(self, X: ArrayLike) -> Iterator[Floats]:
        """Yield the predictions of each formula on ``front_``, from the shortest up.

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
        for n_formulas in range(1, len(self._state.front) + 1):
            yield self._with_first(n_formulas).predict(X)
