"""The picture of test error against model size on Adult."""

import matplotlib.pyplot as plt
import numpy as np
from common import command_line, lightgbm, load
from peers import encoded, with_categories
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from skdssgp import BoostedGPClassifier

if __name__ == "__main__":
    arguments = command_line(__doc__).parse_args()
    X, y, X_test, y_test = load(arguments.data, "adult")
    framed, framed_test = with_categories(X, X_test)
    flat, flat_test = encoded(OneHotEncoder(handle_unknown="ignore"), X, X_test)
    curves = {}
    for name, sizes, make, size_of, train, test in (
        (
            "BoostedGPClassifier (instructions)",
            (5, 10, 30, 100, 300),
            lambda n: BoostedGPClassifier(max_instructions=n, random_state=0),
            lambda m: m.n_instructions_,
            X,
            X_test,
        ),
        (
            "LightGBM, 5 to 100 trees (splits)",
            (5, 10, 20, 50, 100),
            lambda n: lightgbm().set_params(n_estimators=n),
            lambda m: 30 * m.n_estimators,
            framed,
            framed_test,
        ),
        (
            "Decision tree (splits)",
            (6, 11, 32, 100, 300),
            lambda n: DecisionTreeClassifier(max_leaf_nodes=n, random_state=0),
            lambda m: m.get_n_leaves() - 1,
            flat,
            flat_test,
        ),
        (
            "Logistic regression (weights)",
            (1000,),
            lambda n: LogisticRegression(max_iter=n),
            lambda m: m.coef_.size,
            flat,
            flat_test,
        ),
    ):
        models = (make(size).fit(train, y) for size in sizes)
        curves[name] = np.array([(size_of(m), 100 - 100 * m.score(test, y_test)) for m in models])
    figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for name, points in curves.items():
        ax.semilogx(*points.T, "o-", label=name)
    ax.set(xlabel="size of the model", ylabel="test error on Adult, %", ylim=(13, 17))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    arguments.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.out / "front.png", dpi=100)
