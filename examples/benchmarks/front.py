"""The picture of test error against model size on Adult."""

import matplotlib.pyplot as plt
import numpy as np
from common import command_line, lightgbm, load, text_columns
from peers import encoded, with_categories
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from skdssgp import BoostedGPClassifier

SIZES = 5, 10, 30, 100, 300


def tuned(model, grid, X, y):
    return GridSearchCV(model, grid, cv=3, n_jobs=-1).fit(X, y).best_estimator_


def boosted(size, X, y):
    model = BoostedGPClassifier(max_instructions=size, random_state=0).fit(X, y)
    return model, model.n_instructions_


def trees(size, X, y):
    """The best way to spend the splits on trees of one size, at the best learning rate."""
    grid = [
        {
            "num_leaves": [n + 1],
            "n_estimators": [size // n],
            "learning_rate": [0.1, 0.2, 0.4, 0.7, 1],
        }
        for n in (1, 2, 3, 5, 10, 30)
        if n <= size
    ]
    model = tuned(lightgbm(), grid, X, y)
    return model, sum(tree["num_leaves"] - 1 for tree in model.booster_.dump_model()["tree_info"])


def tree(size, X, y):
    grid = {"criterion": ["gini", "entropy"], "min_samples_leaf": [1, 5, 20, 50]}
    model = tuned(DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0), grid, X, y)
    return model, model.get_n_leaves() - 1


def linear(_, X, y):
    model = LogisticRegression(max_iter=1000).fit(X, y)
    return model, model.coef_.size


if __name__ == "__main__":
    arguments = command_line(__doc__).parse_args()
    X, y, X_test, y_test = load(arguments.data, "adult")
    # Categories in the order of their mean target let one split of a tree take any good set.
    ranked = make_column_transformer(
        (TargetEncoder(), text_columns(X)), remainder="passthrough"
    ).fit(X, y)
    figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for name, fit, sizes, (train, test) in (
        ("BoostedGPClassifier (instructions)", boosted, SIZES, (X, X_test)),
        (
            "LightGBM, tuned at each size (splits)",
            trees,
            (*SIZES, 1000, 3000),
            with_categories(X, X_test),
        ),
        (
            "Decision tree, tuned at each size (splits)",
            tree,
            SIZES,
            map(ranked.transform, (X, X_test)),
        ),
        (
            "Logistic regression (weights)",
            linear,
            [0],
            encoded(OneHotEncoder(handle_unknown="ignore"), X, X_test),
        ),
    ):
        models = (fit(size, train, y) for size in sizes)
        points = np.array([(size, 100 - 100 * own.score(test, y_test)) for own, size in models])
        ax.semilogx(*points.T, "o-", label=name)
        print(name, points.round(2).tolist())
    ax.set(xlabel="size of the model", ylabel="test error on Adult, %")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    arguments.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.out / "front.png", dpi=100)
