"""The parts of the estimators' docstrings that they share."""

import inspect
from typing import TypeVar

from .._glm.losses.catalogue import LOSSES
from .._model.operators import FUNCTIONS

T = TypeVar("T", bound=type)

_PARTS = {
    "strategy": """strategy : SubsetStrategy, default=None
        Chooses the rows on which programs compete and, from a large table, the sample on which
        terms are fitted (:doc:`/strategies`). None means ``HierarchicalDSS()``. Its parameters can
        be tuned as ``strategy__name``. The next five parameters are set on a clone of it. None
        keeps the strategy's own value, and setting one that it does not have is an error.
    subset_size : int, default=None
        Rows in a subset, on which programs are compared. The default strategy takes 1/32 of the
        working set, from 128 to 2,048 rows, under the log loss, and 50 under the other fitnesses.
    block_size : int, default=None
        Rows in a block, from which subsets are drawn. The default strategy takes 16,384 under the
        log loss, and 1,000 under the other fitnesses.
    difficulty_weight : float, default=None
        The chance that a row is drawn for being hard, and not for having long gone unseen. It is
        0.7 in the default strategy.
    max_blocks : int, default=None
        Blocks in a run; 1000 in the default strategy.
    max_subsets : int, default=None
        The most subsets drawn from one block; 100 in the default strategy.""",
    "search": """evolver : LinearGP, default=None
        The size of the programs and the rates of crossover and mutation, which can be tuned as
        ``evolver__name``. None means ``LinearGP()``.
    population_size : int, default=125
        Programs in the population.
    function_set : sequence of str, default=None
        The :ref:`operations <functions>` that evolved programs may use. None means "add", "sub",
        "mul", "compare", "gate" and "hinge" under the log loss, and "add", "sub", "mul" and "div"
        under the other fitnesses. The choices are {functions}.
    fitness : {"auto", "log_loss", "sse", "wmw", "error"}, default="auto"
        The measure by which programs are compared. With "log_loss", the model is a logistic
        regression plus evolved terms, which are added while they help on validation rows. The
        others evolve whole programs as in the original paper: "sse" for the squared error, "wmw"
        for the Wilcoxon-Mann-Whitney estimate of AUC, and "error" for the misclassified weight.
        "auto" means "log_loss", or "sse" if ``calibrate=False``.
    published_search : bool, default=False
        Search exactly as the original paper does, without this package's improvements
        (:ref:`as_published`). It needs a fitness other than the log loss. :meth:`as_published` sets
        this and all the paper's other settings.
    n_iter_no_change : int, default=None
        Under the log loss, a run ends after this many rounds without progress on its validation
        rows. Raise it for a longer search; None means 2. Under the other fitnesses only
        :class:`BalancedBlockGPClassifier` takes it. There it counts the blocks on which the errors
        have settled, and None means 15.
    working_size : int, default=None
        Rows in the :ref:`working set <working_set>`, the sample of a large table on which terms are
        selected and fitted. It must be at least 64, and is lowered if the rows would fill memory.
        None means 16,384, which a cascade doubles while that helps. This parameter and the next
        seven need the log loss.
    max_instructions : int, default=None
        A hard limit on the :ref:`size <size>` of the model, counted in operations, of at most
        10,000. About ten named categories count as one. None allows the search 300, or 1,000 in a
        cascade. On a large table, :ref:`category effects <refinement>` may then take the rest of
        the 10,000.""",
    "combining": """scoring : str or callable, default=None
        The name of a scikit-learn scorer, or a function of ``(estimator, X, y)`` where higher is
        better. It chooses among the runs and a cascade's layers, on held-out rows or ``X_val``. It
        gets ``sample_weight`` if it accepts that, but no class weights. With None, the validation
        loss chooses under the log loss, and the training rows do under the other fitnesses.
    combine : {"auto", "best", "vote"}, default="auto"
        "best" keeps the best run, and "vote" averages all runs. Under the log loss their models are
        averaged and then pruned. Under the other fitnesses their outputs are averaged, each mapped
        to between -1 and 1. "auto" means "vote" under the log loss if there is no ``scoring``, and
        otherwise "best".
    partition_rows : bool, default=False
        With ``combine="vote"``, train each run on its own share of the rows.
    calibrate : bool, default=True
        Give calibrated probabilities, which the log loss does by itself. Under the other fitnesses,
        a rising curve maps the program's output to a probability, and is adjusted on a fifth of the
        rows that the search never sees. With more than two classes, each class's probability
        against the rest is scaled so that they sum to one. If False, the score is the raw output.
    scale : bool, default=True
        Centre and scale the numeric columns. If False, they are not clipped either.""",
    "constraints": """max_terms : int, default=None
        A hard limit on the number of terms.
    min_support : int, default=1
        The fewest training rows that a term must rest on: on each side of a condition, in a
        category that it names, and where it is not zero. It does not apply to your own ``terms``.
    monotonic_cst : "auto", dict or array-like of shape (n_features,), default=None
        For each column, 1 if the prediction, or the risk of ``pos_label``, must never fall as the
        column grows, -1 if it must never rise, and 0 for no constraint. A dict is keyed by the
        columns' names. With ``("peak", x)`` the prediction rises up to ``x`` and then falls, and
        ``("valley", x)`` is the reverse. "auto" chooses one of these four shapes, for one column or
        for all numbers and ordered categories. The constraint holds for every input except a
        :ref:`special code <special_codes>`. Not supported for more than two classes.
    interaction_cst : {"no_interactions", "pairwise"} or list of lists, default=None
        Which columns may appear together in a term: none, any two, or those in the same list of
        names or indices. The columns that are in no list form one more.
    terms : list of str, default=None
        Terms that the model must keep, and to which the search adds. They may be entries of
        ``terms_["text"]``, or your own, such as ``"age > 40"``. See :doc:`/terms` for the language.
    offset : str, default=None
        A formula in the same language, such as ``"log(exposure)"``, that is added with a weight of
        1 to the score, or to the log-odds of ``pos_label``. It is the model's first term, and
        counts towards the limits on size. Its columns are not clipped, are not used by the search,
        and must have no missing or infinite value. Not supported for more than two classes.""",
    "boosting": """max_rounds : int, default=100
        The most rounds of adding and dropping terms. With 0, only the intercept and the weights of
        ``terms`` are fitted.
    strategy : SubsetStrategy, default=None
        Its ``priorities`` choose the :ref:`working set <working_set>`, the sample of a large table
        on which terms are selected and fitted. None favours the rows that are hard to predict.
    subset_size : int, default=4096
        The rows on which a round looks for new terms, drawn by the size of their gradients. The
        number doubles whenever the working set does.
    population_size : int, default=64
        Programs in the evolutionary search, which runs if the histograms find no more terms. 0
        turns it off.
    function_set : sequence of str, optional
        The :ref:`operations <functions>` that terms may use: by default "add", "sub", "mul", "div",
        "log", "sqrt", "compare", "gate", "hinge" and "real". The choices are {functions}.
    n_runs : int, default=1
        Independent searches, whose models are averaged and then pruned.""",
    "class_weight": """pos_label : label, default=None
        The class that is the event, for ``monotonic_cst``, ``offset``, reasons, points and reports
        (:ref:`pos_label`). None means ``classes_[1]``. If that is a text label with over 60% of the
        rows, those features ask you to set ``pos_label``. It does not change the order of
        ``classes_`` or of the outputs.
    class_weight : dict or "balanced", default=None
        Weights of the classes, by label. They multiply ``sample_weight``, and so they shift the
        probabilities too.""",
    "common": """frequency_weights : bool or "auto", default="auto"
        Whether ``sample_weight`` counts the observations that a row stands for. If False, only the
        ratios of the weights matter, as with survey weights. "auto" takes whole numbers as counts
        if the table looks like a frequency table: rows share their cells, but never also their
        target.
    categorical_features : list of str, int or bool, or "from_dtype", default=None
        Numeric columns that hold category codes. Text and category columns need not be listed, so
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
        Start from the last fit's terms or programs, as far as the parameters still allow them.
    n_jobs : int, default=None
        How many runs, or batches of a lazy table, to process at a time; -1 uses all cores. Runs use
        threads unless joblib is told otherwise. It does not change the model.
    random_state : int, RandomState or Generator, default=None
        An integer makes the fit reproducible.
    verbose : int, default=0
        If not zero, show a progress bar, and say when numba is compiling.""",
    "terms": """terms_ : dict
        A table for ``pd.DataFrame``, with an entry for each column of ``transform``: its ``text``,
        its ``weight``, the names of its ``columns``, its size in ``n_instructions``, and its
        ``support``, the number of training rows on which it is not zero. Past 100,000 rows the
        support is estimated, unless ``min_support`` is set. With more than two classes, a weight is
        an array with one number for each class.
    monotonic_cst_ : dict
        The direction, peak or valley of each constrained column, by name, including those that
        "auto" chose. It can be given as ``monotonic_cst``.
    intercept_ : float or ndarray of shape (n_classes,)
        The score is ``intercept_ + transform(X) @ terms_["weight"]``.""",
    "front": """front_ : dict of ndarray
        The pruning path: the ``n_instructions``, ``log_loss`` and ``error`` of nested models, from
        the smallest to the fitted one. They are measured on held-out rows, or on ``X_val``.""",
    "evolved": """population_ : dict
        A table for ``pd.DataFrame``, with an entry for each program in the best run's last
        population, fittest first: its ``text``, ``n_instructions`` and ``fitness``, where lower is
        better (:ref:`population`). It is empty in a model that was stored without it.

    Notes
    -----
    The model is :ref:`additive <additive_model>` only under the log loss. Under the other fitnesses
    it has no ``terms_``, ``monotonic_cst_``, ``intercept_``, ``front_``, ``pruned``, ``refitted``,
    ``transform`` or staged methods. Under the log loss, ``terms_`` also says whether each term was
    ``evolved``, which is false for plain columns, your own terms and category effects.""",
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
        The size of the model, as the number of operations that affect its output.
    feature_importances_ : ndarray of shape (n_features,)
        How far shuffling each column moves the predictions of the training rows. They sum to
        one, unless the model is constant.
    runs_ : dict of ndarray
        One entry for each run of the last fit: ``seed``, ``class_index`` (of the class that it
        takes as positive), ``layer``, ``kept``, ``training_error``, ``detection_rate``,
        ``false_positive_rate``, ``degenerate``, ``n_instructions``, ``row_evaluations`` and
        ``fit_time``. Under the log loss, the rates come from a stratified sample of 8,192 training
        rows. A regressor has no class or rates, and its error is the root mean square.
    history_ : dict of ndarray
        The progress of the search, in at most 128 points for each run: ``run`` (its index in
        ``runs_``), ``step``, ``row_evaluations``, ``time`` and ``loss``.
    hardness_ : dict of ndarray
        What the last run that was kept found hard: the ``block_error`` of a sample of the blocks of
        rows that it searched, each with its ``block`` number, and the 100 hardest ``row`` numbers,
        each with its ``row_difficulty``. The row numbers are those of the whole table, even if the
        fit used a sample.""",
    "functions": ", ".join(f'"{name}"' for name in FUNCTIONS),
    "losses": ", ".join(f'"{name}"' for name in LOSSES),
}


def with_shared_docstring(cls: T) -> T:
    """Fill each ``{name}`` in the class's docstring with the shared part of that name."""
    clip = inspect.signature(cls).parameters["clip"].default
    for name, text in {**_PARTS, "clip": str(clip)}.items():
        cls.__doc__ = (cls.__doc__ or "").replace(f"{{{name}}}", text)
    return cls
