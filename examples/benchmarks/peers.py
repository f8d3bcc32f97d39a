"""Other classifiers on the same tasks, untuned and with one seed; and small data."""

from functools import cache

import numpy as np
import pandas as pd
from common import TITLES, command_line, lightgbm, load, run_parts, text_columns
from gplearn.genetic import SymbolicClassifier
from joblib import Parallel, delayed
from pyoperon.sklearn import SymbolicRegressor
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from skdssgp import BoostedGPClassifier

# The two GP packages evaluate every row for every program, so they get a sample.
GP_ROWS = 20_000


def with_categories(X, X_test):
    types = {name: pd.CategoricalDtype(sorted(X[name].unique())) for name in text_columns(X)}
    known = {
        name: X_test[name].where(X_test[name].isin(own.categories)) for name, own in types.items()
    }
    return X.astype(types), X_test.assign(**known).astype(types)


def encoded(encoder, X, X_test):
    steps = make_column_transformer((encoder, text_columns(X)), remainder=StandardScaler())
    return steps.fit_transform(X), steps.transform(X_test)


def peer_scores(peer, X, y, X_test):
    """Scores that are positive where the peer predicts the positive class."""
    if peer in ("LightGBM", "HistGradientBoosting"):
        model = lightgbm() if peer == "LightGBM" else HistGradientBoostingClassifier(random_state=0)
        X, X_test = with_categories(X, X_test)
    elif peer == "Logistic regression":
        model = LogisticRegression(max_iter=1000)
        X, X_test = encoded(OneHotEncoder(handle_unknown="ignore"), X, X_test)
    else:
        X, X_test = encoded(
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), X, X_test
        )
        scaler, rows = (
            StandardScaler().fit(X),
            np.random.default_rng(0).permutation(len(y))[:GP_ROWS],
        )
        X, y, X_test = scaler.transform(X[rows]), y[rows], scaler.transform(X_test)
        if peer == "pyoperon":
            model = SymbolicRegressor(max_time=20, random_state=0).fit(X, 2.0 * y - 1)
            return np.nan_to_num(model.predict(X_test))
        model = SymbolicClassifier(random_state=0)
    return model.fit(X, y).predict_proba(X_test)[:, 1] - 0.5


@cache
def peer_results(folder):
    peers = "LightGBM", "HistGradientBoosting", "Logistic regression", "gplearn", "pyoperon"
    results = {peer: [] for peer in peers}
    for name in TITLES:
        X, y, X_test, y_test = load(folder, name)
        all_scores = Parallel(-1)(delayed(peer_scores)(peer, X, y, X_test) for peer in peers)
        for peer, scores in zip(peers, all_scores, strict=True):
            results[peer].append(
                (100 * np.mean((scores > 0) != y_test), roc_auc_score(y_test, scores))
            )
    return results.items()


def peer_error(arguments):
    rows = [[peer, *(f"{e:.2f}" for e, _ in own)] for peer, own in peer_results(arguments.data)]
    return ["", *TITLES.values()], rows


def peer_auc(arguments):
    rows = [[peer, *(f"{a:.4f}" for _, a in own)] for peer, own in peer_results(arguments.data)]
    return ["", *TITLES.values()], rows


def small_problems(folder):
    """Each with the number of rows to train on."""
    digits, diabetes = datasets.load_digits(), datasets.load_diabetes()
    make = datasets.make_classification
    yield "Breast cancer", *datasets.load_breast_cancer(return_X_y=True), 380
    yield "Digits, odd or even", digits.data, digits.target % 2, 1200
    yield "Diabetes, above 140", diabetes.data, diabetes.target > 140, 300
    for name, n_rows in ("adult", 1000), ("adult", 5000), ("census", 2000):
        X, y = (part[:20_000] for part in load(folder, name)[:2])
        yield f"{TITLES[name]}, training file", with_categories(X, X)[0], y, n_rows
    yield "Generated, clusters", *make(8000, 20, n_informative=8, random_state=100), 2000
    yield "Generated, 200 columns", *make(6000, 200, n_informative=10, random_state=100), 1000
    yield (
        "Generated, noisy labels",
        *make(6000, 40, n_informative=5, flip_y=0.35, random_state=100),
        500,
    )
    yield "Generated, Hastie 10.2", *datasets.make_hastie_10_2(7000, random_state=100), 2000


def small_data(arguments):
    def areas(X, y, n_rows, seed):
        X, X_test, y, y_test = train_test_split(
            X, y, train_size=n_rows, stratify=y, random_state=seed
        )
        models = BoostedGPClassifier(random_state=seed), HistGradientBoostingClassifier()
        return [
            roc_auc_score(y_test, model.fit(X, y).decision_function(X_test)) for model in models
        ]

    titles, means = [], []
    for title, *problem in small_problems(arguments.data):
        titles.append([title, problem[-1]])
        means.append(
            np.mean(Parallel(-1)(delayed(areas)(*problem, s) for s in range(100, 106)), axis=0)
        )
    pairs = zip([*titles, ["Mean", ""]], [*means, np.mean(means, axis=0)], strict=True)
    rows = [[*title, *(f"{area:.3f}" for area in own)] for title, own in pairs]
    return ["", "Rows", "BoostedGPClassifier", "HistGradientBoosting"], rows


if __name__ == "__main__":
    run_parts(command_line(__doc__), [peer_error, peer_auc, small_data])
