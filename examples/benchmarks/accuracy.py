"""Test error, AUC and calibration of the four classifiers on the five data sets."""

from functools import cache

import numpy as np
from common import ESTIMATORS, TITLES, command_line, load, run_parts
from joblib import Parallel, delayed
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    DSSGPClassifier,
)
from skdssgp.subsets import ClassBalancedSubset


def over_seeds(kind, data, n_seeds, measure, **parameters):
    """The median of each measure. Seeds run side by side, since nothing here is timed."""

    def one(seed):
        model = kind(**{"n_runs": 1, **parameters}, random_state=seed).fit(*data[:2])
        return measure(model, *data[2:])

    return np.median(Parallel(-1)(delayed(one)(seed) for seed in range(n_seeds)), axis=0)


def quality(model, X, y):
    scores = model.decision_function(X)
    return 100 * np.mean((scores > 0) != y), roc_auc_score(y, scores), model.n_instructions_


@cache
def binary_results(folder, n_seeds):
    variants = [(kind.__name__, kind, {}) for kind in ESTIMATORS]
    variants.append(("Boosted, max_instructions=30", BoostedGPClassifier, {"max_instructions": 30}))
    results = {title: [] for title, _, _ in variants}
    for name in TITLES:
        data = load(folder, name)
        for title, kind, parameters in variants:
            results[title].append(over_seeds(kind, data, n_seeds, quality, **parameters))
    return results


def binary_table(arguments, place, form):
    results = binary_results(arguments.data, arguments.seeds)
    rows = [[title, *(format(own[place], form) for own in sets)] for title, sets in results.items()]
    return ["", *TITLES.values()], rows


def error(arguments):
    return binary_table(arguments, 0, ".2f")


def auc(arguments):
    return binary_table(arguments, 1, ".4f")


def size(arguments):
    return binary_table(arguments, 2, ".0f")


def multiclass(arguments):
    def measure(model, X, y):
        return model.score(X, y), balanced_accuracy_score(y, model.predict(X))

    sets = [load(arguments.data, name, binary=False) for name in ("shuttle", "thyroid")]
    rows = []
    for kind in ESTIMATORS:
        results = (over_seeds(kind, data, min(arguments.seeds, 4), measure) for data in sets)
        rows.append(
            [kind.__name__, *(x for a, b in results for x in (f"{100 * a:.2f}", f"{b:.3f}"))]
        )
    return ["", "Shuttle, accuracy", "balanced", "Thyroid, accuracy", "balanced"], rows


def calibration(arguments):
    def measure(model, X, y):
        p = model.predict_proba(X)[:, 1]
        gaps = np.bincount(np.minimum(10 * p, 9).astype(int), p - y)
        return np.abs(gaps).sum() / len(y), p.mean() / y.mean()

    sets = [load(arguments.data, name, complete=False) for name in ("adult", "census")]
    rows = []
    for kind in ESTIMATORS:
        results = (over_seeds(kind, data, min(arguments.seeds, 4), measure) for data in sets)
        rows.append([kind.__name__, *(f"{x:.3f}" for pair in results for x in pair)])
    return ["", "Adult, ECE", "mean / true rate", "Census, ECE", "mean / true rate"], rows


def imbalance(arguments):
    rows = []
    for name in "adult", "census":
        X, y, *_ = data = load(arguments.data, name)
        balanced = over_seeds(
            BalancedBlockGPClassifier,
            data,
            arguments.seeds,
            lambda model, X, y: balanced_accuracy_score(y, model.predict(X)),
            class_weight="balanced",
        )
        many = BalancedBlockGPClassifier(
            class_weight="balanced", n_runs=30, n_jobs=-1, random_state=0
        )
        ranking = {"strategy": ClassBalancedSubset(), "fitness": "wmw"}
        area = over_seeds(DSSGPClassifier, data, arguments.seeds, quality, **ranking)[1]
        rows.append(
            [
                TITLES[name],
                f"{balanced:.3f}",
                many.fit(X, y).runs_["degenerate"].sum(),
                f"{area:.3f}",
            ]
        )
    return [
        "",
        "Balanced blocks: balanced accuracy",
        "degenerate runs of 30",
        "WMW fitness: AUC",
    ], rows


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    run_parts(parser, [error, auc, size, multiclass, calibration, imbalance])
