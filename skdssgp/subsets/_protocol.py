"""What a strategy hands to the evolver, and what it is told in return."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from .._kernels.layout import TOURNAMENTS_PER_SUBSET


@dataclass(frozen=True, slots=True, eq=False)
class Visit:
    """A block of rows, and how to draw training subsets from it.

    Parameters
    ----------
    rows : array-like of int, or None
        Indices into the ``y`` that the strategy was given; repeats are allowed. None stays on
        the previous block and keeps its rows' ages and difficulties. Both that visit and this
        one must then be yielded alone, not in a list.
    n_subsets : int, default=1
        How many subsets to train on.
    subset_size : int, default=None
        Rows in a subset. With None, or at least as many as the block has, each subset is the
        whole block.
    sampling : {"mix", "power", "sequence"}, default="mix"
        ``"mix"`` draws a row by its difficulty with probability ``difficulty_weight``, else by
        its age. ``"power"`` draws in proportion to ``difficulty ** a + age ** b``.
        ``"sequence"`` takes the block's rows in order.
    difficulty_weight : float, default=0.7
        For ``"mix"``; from 0 to 1.
    exponents : tuple of float, default=(1.0, 3.5)
        The ``a`` and ``b`` of ``"power"``, from 0 to 5, rounded to a sixteenth.
    error_limit : int, default=None
        If set, fitness is the weight of the misclassified rows, and every row after the miss
        that exceeds this limit counts as misclassified without being run.
    weights : array-like of float, default=None
        A factor on each row's weight in the fitness, such as the inverse of its chance of
        being chosen.
    n_tournaments : int, default=6
        The tournaments that the evolver runs on each subset.
    """

    rows: ArrayLike | None
    _: KW_ONLY
    n_subsets: int = 1
    subset_size: int | None = None
    sampling: Literal["mix", "power", "sequence"] = "mix"
    difficulty_weight: float = 0.7
    exponents: tuple[float, float] = (1.0, 3.5)
    error_limit: int | None = None
    weights: ArrayLike | None = None
    n_tournaments: int = TOURNAMENTS_PER_SUBSET


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """The result of a :class:`Visit`.

    Under the log loss, ``wrong`` refers to the additive model that the run has built so far, and
    ``difficulty`` is the probability that this model gives to the wrong class.

    Attributes
    ----------
    wrong : ndarray of bool
        For each row of the block, whether the best program of the last subset misclassifies it.
    subset : ndarray of int
        The rows of the last subset, as positions in the block.
    difficulty : ndarray of float
        For each of those, the share of the programs tried on that subset that missed it.
    """

    wrong: NDArray[np.bool_]
    subset: NDArray[np.int64]
    difficulty: NDArray[np.float64]

    @property
    def error(self) -> float:
        """The share of the block's rows that are misclassified."""
        return np.count_nonzero(self.wrong) / len(self.wrong)


@dataclass(frozen=True, slots=True, eq=False)
class RowPool:
    """The training rows from which a working set is drawn. Each array has an entry for each row.

    The :ref:`working set <working_set>` is the sample of a large table on which terms are fitted.

    Attributes
    ----------
    y : ndarray of int or None
        The index of the row's class; None in a regressor.
    weight : ndarray of float
        Its share of the weight of all the rows. These sum to one.
    difficulty : ndarray of float
        Its share of their weighted difficulty, which grows with the gradient and the curvature of
        its loss. A row keeps the greatest difficulty that it has had. These sum to one.
    age : ndarray of float
        One plus the number of working sets that have been drawn since the last one with this row.
    """

    y: NDArray[np.integer] | None
    weight: NDArray[np.floating]
    difficulty: NDArray[np.floating]
    age: NDArray[np.floating]


Visits = Generator[Visit | list[Visit], Any, None]


class SubsetStrategy(BaseEstimator, ABC):
    """Base class of the strategies that choose which rows a search sees.

    A subclass takes its parameters in ``__init__``, as any scikit-learn estimator does, and
    implements :meth:`visits` in plain Python. With :meth:`priorities` it also chooses the rows
    on which terms are selected and fitted. Each run gets its own clone.

    Examples
    --------
    >>> from skdssgp.subsets import SubsetStrategy, Visit
    >>> class Bootstrap(SubsetStrategy):
    ...     def visits(self, y, rng):
    ...         for _ in range(500):
    ...             yield Visit(rng.integers(len(y), size=100))
    """

    @abstractmethod
    def visits(self, y: NDArray[np.bool_], rng: np.random.Generator) -> Visits:
        """Yield the visits of one run, which ends when this generator does.

        Parameters
        ----------
        y : ndarray of bool
            Which rows belong to the positive class. Both classes are present. They are the rows of
            the table or, under the log loss and if the strategy has its own :meth:`priorities`,
            those of the working set. The visits then start anew for each working set.
        rng : numpy.random.Generator
            The run's source of randomness. Using no other keeps fits reproducible.

        Yields
        ------
        Visit or list of Visit
            The ``yield`` evaluates to the :class:`Outcome`, or to a list of them. A list runs
            in one call to compiled code, which is faster when visits are short.
        """

    def priorities(self, pool: RowPool) -> ArrayLike:
        """Return how much each row is wanted in the next working set; by default, its difficulty.

        The working set is the sample of a large table on which terms are chosen and their weights
        fitted. A row's chance is in proportion to its priority plus a tenth of the mean priority,
        and its weight is divided by that chance. So any priorities give an unbiased sample.

        Parameters
        ----------
        pool : RowPool
            The rows to choose from.

        Returns
        -------
        array-like of float
            A finite number for each row, none of them negative.
        """
        return pool.difficulty
