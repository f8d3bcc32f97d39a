"""Scorecards of few columns or small points, and what monotonic_cst="auto" costs."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import command_line, run_parts
from readable import optbinning, splits
from sklearn.metrics import log_loss, roc_auc_score

from skdssgp import BoostedGPClassifier, ScorecardClassifier

TABLES = "credit", "german", "lending_club", "telco_churn"


def card(seed, max_terms=None, **parameters):
    """Return a fit of the card. Without ``max_terms``, it has the default estimator, reseeded."""
    shapes = None if max_terms else "auto"
    estimator = BoostedGPClassifier(max_terms=max_terms, monotonic_cst=shapes, random_state=seed)

    def fit(X, y, X_test):
        model = ScorecardClassifier(estimator, **parameters).fit(X, y)
        return model.decision_function(X_test), np.count_nonzero(model.card_["count"])

    return fit


def card_points(card, X):
    """Return each row's points, read from the labels of the bins."""
    total = np.zeros(len(X))
    for name, bins in card.groupby("column"):
        cells, points = X[name], dict(zip(bins["bin"], bins["points"], strict=True))
        missing = points.pop("missing")
        if "other" in points:
            other = points.pop("other")
            named = {c.strip("'"): x for label, x in points.items() for c in label.split("', '")}
            own = cells.astype(object).map(named).fillna(other)
        else:
            edges = [float(label[1:-1].split(", ")[1]) for label in points]
            own = np.array([*points.values()])[np.searchsorted(edges, cells.fillna(0))]
        total += np.where(cells.isna(), missing, own)
    return total


def rounded_card(seed, max_terms):
    """Return a fit of the usual card, whose points are then scaled and rounded to 0 to 5."""
    estimator = BoostedGPClassifier(max_terms=max_terms, random_state=seed)

    def fit(X, y, X_test):
        table = pd.DataFrame(ScorecardClassifier(estimator, pdo=200).fit(X, y).card_)
        risks = table.groupby("column").points.transform("max") - table.points
        table["points"] = np.rint(5 * risks / risks.max())
        steps = table[table["count"] > 0].groupby("column").points.diff()
        return card_points(table, X_test), np.count_nonzero(steps)

    return fit


def small_cards(arguments):
    seeds = range(arguments.seeds)
    fits = {}
    for n in 5, 10:
        fits[f"max_columns={n}"] = [card(seed, max_columns=n) for seed in seeds]
        fits[f"optbinning, {n} columns"] = [partial(optbinning, n_columns=n)]
    for n in 5, 10:
        fits[f"max_points=5, {n} terms"] = [card(seed, n, max_points=5) for seed in seeds]
        fits[f"Rounded to 5 points, {n} terms"] = [rounded_card(seed, n) for seed in seeds]

    def measured(fit, X, y, X_test, y_test):
        scores, size = fit(X, y, X_test)
        return roc_auc_score(y_test, scores), size

    rows = []
    for title, own in fits.items():
        areas, sizes = np.transpose(
            [
                np.mean(
                    [
                        measured(fit, *fold)
                        for fold in splits(arguments.tables, name)
                        for fit in own
                    ],
                    axis=0,
                )
                for name in TABLES
            ]
        )
        rows.append(
            [title, *(f"{x:.3f}" for x in areas), f"{areas.mean():.4f}", f"{sizes.mean():.0f}"]
        )
    return ["", *TABLES, "Mean", "Bins"], rows


def automatic_shapes(arguments):
    def loss(name, **parameters):
        models = [BoostedGPClassifier(**parameters, random_state=s) for s in range(arguments.seeds)]
        return np.mean(
            [
                log_loss(y_test, model.fit(X, y).predict_proba(X_test))
                for X, y, X_test, y_test in splits(arguments.tables, name)
                for model in models
            ]
        )

    rows = []
    for title, limit in {"Defaults": None, "No interactions": "no_interactions"}.items():
        ratios = [
            loss(name, interaction_cst=limit, monotonic_cst="auto")
            / loss(name, interaction_cst=limit)
            for name in TABLES
        ]
        rows.append([title, *(f"{x:.3f}" for x in (*ratios, np.mean(ratios)))])
    return ["", *TABLES, "Mean"], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("tables", type=Path, help="the folder of tables, as for suite.py")
    parser.add_argument("--seeds", type=int, default=3)
    run_parts(parser, [small_cards, automatic_shapes])
