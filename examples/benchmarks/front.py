"""The picture of test error against model size on Adult."""

from pathlib import Path

import numpy as np
from common import (
    N_CORES,
    Split,
    default_lightgbm,
    read_paper_table,
    recoded,
    text_columns,
    with_categories,
)
from matplotlib.figure import Figure
from paper import one_hot
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from skdssgp import BoostedGPClassifier

SIZES = 5, 10, 30, 100, 300
LIGHTGBM_SIZES = *SIZES, 1000, 3000

# A point is a model's size and its test error in per cent.
Point = tuple[int, float]


def percent_error(model: BaseEstimator, split: Split) -> float:
    return 100 * (1 - model.score(split.X_test, split.y_test))


def tuned(model: BaseEstimator, grid: dict | list[dict], split: Split) -> BaseEstimator:
    return GridSearchCV(model, grid, cv=3, n_jobs=N_CORES).fit(split.X, split.y).best_estimator_


def boosted_point(split: Split, size: int) -> Point:
    model = BoostedGPClassifier(max_instructions=size, random_state=0).fit(split.X, split.y)
    return model.n_instructions_, percent_error(model, split)


def lightgbm_point(split: Split, size: int) -> Point:
    """Spend the splits on trees of the best size, at the best learning rate."""
    split = recoded(split, with_categories)
    grid = [
        {
            "num_leaves": [n_splits + 1],
            "n_estimators": [size // n_splits],
            "learning_rate": [0.1, 0.2, 0.4, 0.7, 1],
        }
        for n_splits in (1, 2, 3, 5, 10, 30)
        if n_splits <= size
    ]
    model = tuned(default_lightgbm(), grid, split)
    trees = model.booster_.dump_model()["tree_info"]
    return sum(tree["num_leaves"] - 1 for tree in trees), percent_error(model, split)


def tree_point(split: Split, size: int) -> Point:
    # With categories in the order of their mean target, one split can take any good set of them.
    encoder = TargetEncoder(), text_columns(split.X)
    coder = make_column_transformer(encoder, remainder="passthrough").fit(split.X, split.y)
    split = recoded(split, coder.transform)
    grid = {"criterion": ["gini", "entropy"], "min_samples_leaf": [1, 5, 20, 50]}
    model = tuned(DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0), grid, split)
    return model.get_n_leaves() - 1, percent_error(model, split)


def linear_point(split: Split) -> Point:
    split = one_hot(split)
    model = LogisticRegression(max_iter=1000).fit(split.X, split.y)
    return model.coef_.size, percent_error(model, split)


def front(folder: Path) -> Figure:
    split = read_paper_table(folder, "adult")
    curves = {
        "BoostedGPClassifier (instructions)": [boosted_point(split, size) for size in SIZES],
        "LightGBM, tuned at each size (splits)": [
            lightgbm_point(split, size) for size in LIGHTGBM_SIZES
        ],
        "Decision tree, tuned at each size (splits)": [tree_point(split, size) for size in SIZES],
        "Logistic regression (weights)": [linear_point(split)],
    }
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    ax = figure.subplots()
    for label, points in curves.items():
        sizes, errors = np.transpose(points)
        ax.semilogx(sizes, errors, "o-", label=label)
        print(label, np.round(points, 2).tolist())
    ax.set(xlabel="size of the model", ylabel="test error on Adult, %")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    return figure
