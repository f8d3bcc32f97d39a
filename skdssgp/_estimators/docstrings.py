"""The parts of the estimators' docstrings that they share."""

import inspect
from typing import TypeVar

from .._glm.losses.catalogue import LOSSES
from .._model.operators import FUNCTIONS

T = TypeVar("T", bound=type)

_PARTS = {
    "strategy": """strategy : SubsetStrategy, default=None
        Chooses the rows that evolution sees, and those of a large table that the solver sees. None
        means ``HierarchicalDSS()``. The parameters of an instance can be tuned as
        ``strategy__name``. The next five go to a clone of it; None keeps its own value, and
        setting one that it does not have is an error.
    subset_size : int, default=None
        Rows in a subset. The default strategy has the paper's 50 or, under the log loss, 1/32 of
        the working set, from 128 to 2,048.
    block_size : int, default=None
        Rows in a block. The default strategy has the paper's 1,000 or, under the log loss, 16,384.
    difficulty_weight : float, default=None
        The chance that a row is drawn for its difficulty and not its age; 0.7 by default.
    max_blocks : int, default=None
        Blocks in a run; 1000 in the default strategy.
    max_subsets : int, default=None
        The most subsets drawn from one block; 100 in the default strategy.""",
    "search": """evolver : LinearGP, default=None
        The shape of the programs and the rates at which they vary, which can be tuned as
        ``evolver__name``. None means ``LinearGP()``.
    population_size : int, default=125
        Programs in the population.
    function_set : sequence of str, default=None
        What evolved code is made of. None means "add", "sub", "mul", "compare", "gate" and "hinge"
        under the log loss, and else the paper's "add", "sub", "mul" and "div". "real" gives
        real-valued constants. The choices are {functions}.
    fitness : {"auto", "log_loss", "sse", "wmw", "error"}, default="auto"
        Under "log_loss" the model is a linear one, plus weighted terms that evolve for as long as
        they help on held-out rows. The others evolve whole programs as the paper does, for the
        least squared error, the greatest Wilcoxon-Mann-Whitney estimate of AUC, or the least
        misclassified weight. "auto" is "log_loss", or "sse" if ``calibrate=False``.
    published_search : bool, default=False
        Search exactly as the paper does, without our aids to it (:ref:`as_published`). It needs a
        fitness other than the log loss. :meth:`as_published` sets it, with all else of the paper's.
    n_iter_no_change : int, default=None
        Under the log loss, the rounds without progress on held-out rows that end a run. More buy a
        longer search. None means 2. Under another fitness it is only for balanced blocks, where it
        counts settled blocks, and None means 15.
    working_size : int, default=None
        The rows that the strategy draws from a large table for the solver, at least 64; fewer if
        they would fill memory. None means 16,384, which a cascade doubles while more rows pay. This
        and the next seven are only for the log loss.
    max_instructions : int, default=None
        A hard limit on the instructions in the whole model, at most 10,000. About ten named
        categories count as one. None allows the search 300, or 1,000 in a cascade, and the category
        effects of a large table the rest of the 10,000.""",
    "combining": """scoring : str or callable, default=None
        A scikit-learn scorer's name, or a function of ``(estimator, X, y)`` where higher is
        better. On held-out rows or ``X_val``, it chooses among the runs and the layers. It gets
        ``sample_weight`` if it takes that, but no class weights. None means the held-out log loss
        under that fitness, and else the paper's choice on the training rows.
    combine : {"auto", "best", "vote"}, default="auto"
        Keep the best run, or average all: their sums under the log loss, whose mean is then
        pruned, and else their squashed outputs. "auto" is "vote" under the log loss and with no
        ``scoring``, and else "best".
    partition_rows : bool, default=False
        With ``combine="vote"``, train each run on its own share of the rows.
    calibrate : bool, default=True
        Give honest probabilities. The log loss does so itself; under another fitness the output is
        mapped to them, with the help of a fifth of the rows that the search never sees. If False,
        the score is the raw output.
    scale : bool, default=True
        Centre and scale the numeric columns. If False, they are not clipped either.""",
    "constraints": """max_terms : int, default=None
        A hard limit on the number of terms.
    min_support : int, default=1
        The fewest training rows on either side of a condition, in a named category, and on which
        a term is not zero. It does not apply to the given ``terms``.
    monotonic_cst : "auto", dict or array-like of shape (n_features,), default=None
        1 where the prediction, or the risk of ``pos_label``, must never fall as a column grows, -1
        where it must never rise, and else 0; in a dict by the columns' names. With ``("peak", x)``
        it rises up to ``x`` and then falls, and ``("valley", x)`` is the reverse. "auto" chooses
        one of these four, for one column or for all numbers and ordered categories. It holds for
        every input but a :ref:`special code <special_codes>`. Not for more than two classes.
    interaction_cst : {"no_interactions", "pairwise"} or list of lists, default=None
        The columns that may meet in a term: none, any two, or those of one group of names or
        indices. The columns that are in no group make one more.
    terms : list of str, default=None
        Formulas that the model keeps, and to which the search adds: entries of ``terms_["text"]``,
        or one's own, such as ``"age > 40"``. See :doc:`/terms` for the language.
    offset : str, default=None
        A formula in the same language, such as ``"log(exposure)"``, that is added with a weight of
        1 to the score, or to the log-odds of ``pos_label``. It is the model's first term, and
        counts towards the limits on size. Its columns are neither clipped nor searched, and may
        have no missing or infinite value. Not for more than two classes.""",
    "boosting": """max_rounds : int, default=100
        The most rounds of adding and dropping terms. With 0, only the intercept and the weights of
        ``terms`` are fitted.
    strategy : SubsetStrategy, default=None
        Its ``priorities`` choose the rows of a large table on which terms are selected and fitted.
        None draws them by difficulty alone.
    subset_size : int, default=4096
        Rows, drawn by gradient, that a round searches on. They double when the working set does.
    population_size : int, default=64
        Programs in the population of the evolver, which runs if growth stalls. 0 turns it off.
    function_set : sequence of str, optional
        What programs are made of: by default "add", "sub", "mul", "div", "log", "sqrt", "compare",
        "gate", "hinge" and "real". The choices are {functions}.
    n_runs : int, default=1
        Independent seeds. Their models are averaged, and then pruned.""",
    "class_weight": """pos_label : label, default=None
        The class that is the event, for ``monotonic_cst``, ``offset``, reasons, points and reports
        (:ref:`pos_label`). None means ``classes_[1]``; but those ask for it if that is a text label
        with over 60% of the rows. It does not change the order of ``classes_`` or of the outputs.
    class_weight : dict or "balanced", default=None
        Weights of the classes, by label. They multiply ``sample_weight``, and act on the
        probabilities too.""",
    "common": """frequency_weights : bool or "auto", default="auto"
        Whether ``sample_weight`` counts the observations that a row stands for. If False, only its
        ratios matter, as of survey weights. "auto" takes whole weights as counts in a table that
        has each pattern of cells once for each of its targets.
    categorical_features : list of str, int or bool, or "from_dtype", default=None
        Numeric columns that hold category codes. Text and category columns need no listing, so
        "from_dtype" is the same as None.
    clip : bool, default={clip}
        Clip numeric columns to their training range, and cap the predictions of a log link
        (:ref:`cap`). If False, the formula extrapolates.
    max_samples : int, default=None
        The most rows to learn from, for a quick look at a large table. They are a stratified
        sample, weighted to stand for the table (:ref:`max_samples`).
    max_time : float, default=None
        Seconds after which the best model so far is returned. A fit that it cuts short is not
        reproducible.
    warm_start : bool, default=False
        Go on from those programs of the last fit that the parameters still allow.
    n_jobs : int, default=None
        Runs at a time, in threads unless joblib is told otherwise, and batches of a lazy table at a
        time; -1 uses all cores. It does not change the model.
    random_state : int, RandomState or Generator, default=None
        An integer makes the fit reproducible.
    verbose : int, default=0
        If not zero, show a progress bar, and say when kernels are being compiled.""",
    "terms": """terms_ : dict
        A table for ``pd.DataFrame``, with an entry for each column of ``transform``: its ``text``,
        ``weight``, the names of its ``columns``, ``n_instructions``, and ``support``, the training
        rows on which it is not zero. Past 100,000 rows that is estimated, unless ``min_support``
        is set. With more than two classes, a weight is an array with one for each.
    monotonic_cst_ : dict
        The direction or turn of each column that has one, by name, with those that "auto" chose.
        It can be given as ``monotonic_cst``.
    intercept_ : float or ndarray of shape (n_classes,)
        The score is ``intercept_ + transform(X) @ terms_["weight"]``.""",
    "front": """front_ : dict of ndarray
        The ``n_instructions``, ``log_loss`` and ``error`` of nested models, from the smallest to
        the fitted one. They are measured out of fold, or on ``X_val``.""",
    "evolved": """population_ : dict
        A table for ``pd.DataFrame``, with an entry for each member of the best run's last
        population, from the fittest on: its ``text``, ``n_instructions`` and ``fitness``, of which
        less is better (:ref:`population`). It is empty in a model that was stored without it.

    Notes
    -----
    The model is a sum of terms only under the log loss. Without that it has no ``terms_``,
    ``monotonic_cst_``, ``intercept_``, ``front_``, ``pruned``, ``transform`` or staged methods.
    With it, ``terms_`` also says whether each term was ``evolved``. A plain column is not, and nor
    is a given term or a category effect.""",
    "classes": """classes_ : ndarray of shape (n_classes,)
        The labels, sorted.""",
    "attributes": """n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The names of the columns, if they had any.
    n_samples_seen_ : int or None
        The rows that the last fit could learn from. That is fewer than the table has if some have
        no weight, or if it used only a sample. None in a model that was stored without it.
    n_instructions_ : int
        Effective instructions in the whole model.
    feature_importances_ : ndarray of shape (n_features,)
        How far shuffling each column moves the predictions of the training rows. They sum to
        one, unless the model is constant.
    runs_ : dict of ndarray
        One entry for each run of the last fit: ``seed``, ``class_index`` (of the class that it
        takes as positive), ``layer``, ``kept``, ``training_error``, ``detection_rate``,
        ``false_positive_rate``, ``degenerate``, ``n_instructions``, ``row_evaluations`` and
        ``fit_time``. A regressor has no class or rates, and its error is the root mean square.
    history_ : dict of ndarray
        At most 128 points for each run: ``run`` (its place in ``runs_``), ``step``,
        ``row_evaluations``, ``time`` and ``loss``.
    hardness_ : dict of ndarray
        For the last run that was kept, over all its sums: the
        ``block_error`` on a sample of its visits to each ``block``, and the 100 hardest ``row``
        numbers, each with its ``row_difficulty``.""",
    "functions": ", ".join(f'"{name}"' for name in FUNCTIONS),
    "losses": ", ".join(f'"{name}"' for name in LOSSES),
}


def with_shared_docstring(cls: T) -> T:
    """Fill each ``{name}`` in the class's docstring with the shared part of that name."""
    clip = inspect.signature(cls).parameters["clip"].default
    for name, text in {**_PARTS, "clip": str(clip)}.items():
        cls.__doc__ = (cls.__doc__ or "").replace(f"{{{name}}}", text)
    return cls
