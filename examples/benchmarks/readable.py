"""What constraints cost, how much a seed matters, and scorecards against EBM and optbinning."""

from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from common import command_line, load, run_parts, text_columns
from interpret.glassbox import ExplainableBoostingClassifier
from joblib import Parallel, delayed
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from skdssgp import BoostedGPClassifier, BoostedGPRegressor, ScorecardClassifier
from skdssgp.export import to_sql, to_text

RISK_TABLES = "german", "telco_churn", "credit", "lending_club", "attrition"
CONSTRAINTS = {
    "Defaults": {},
    "Three columns rising": {
        "monotonic_cst": dict.fromkeys(["capital_gain", "education_num", "hours_per_week"], 1)
    },
    "Pairwise": {"interaction_cst": "pairwise"},
    "No interactions": {"interaction_cst": "no_interactions"},
    "min_support=500": {"min_support": 500},
    "max_instructions=30": {"max_instructions": 30},
    "max_terms=10": {"max_terms": 10},
}


def splits(folder, name):
    """Yield X, y, X_test and y_test of three folds. The rarer class is the event."""
    X = pd.read_parquet(folder / f"{name}.parquet")
    labels = X.pop("target")
    y = (labels == labels.value_counts().idxmin()).to_numpy()
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def constraints(arguments):
    X, y, X_test, y_test = load(arguments.data, "adult")

    def one(seed, parameters):
        model = BoostedGPClassifier(**parameters, random_state=seed).fit(X, y)
        sizes = len(model.terms_["text"]), len(to_text(model)) / 1000, len(to_sql(model)) / 1000
        return roc_auc_score(y_test, model.decision_function(X_test)), *sizes

    rows = []
    for title, own in CONSTRAINTS.items():
        results = np.array(Parallel(-1)(delayed(one)(seed, own) for seed in range(arguments.seeds)))
        area, *sizes = np.median(results, axis=0)
        rows.append(
            [title, f"{area:.4f}", f"{results[:, 0].min():.4f}", *(f"{x:.0f}" for x in sizes)]
        )
    return ["", "AUC", "Lowest AUC", "Terms", "Text, kB", "SQL, kB"], rows


def stability(arguments):
    def changed(X, y, X_test, _):
        models = (BoostedGPClassifier(random_state=s).fit(X, y) for s in range(arguments.seeds))
        ranks = [np.argsort(-model.decision_function(X_test), kind="stable") for model in models]
        tops = [set(own[: len(own) // 5]) for own in ranks]
        return np.mean([100 * len(a - b) / len(a) for a, b in combinations(tops, 2)])

    shares = [
        np.mean(Parallel(-1)(delayed(changed)(*own) for own in splits(arguments.tables, name)))
        for name in RISK_TABLES
    ]
    return [*RISK_TABLES, "Mean"], [[f"{x:.1f}" for x in (*shares, np.mean(shares))]]


def plain_targets(arguments):
    def sizes(seed):
        rng, n_rows = np.random.default_rng([seed, 1]), (200, 500, 1000, 3000, 10_000)[seed % 5]
        X, noise = rng.normal(size=(n_rows, 10)), rng.logistic(size=n_rows)
        targets = noise, 2 * X[:, 0] + noise, 2 * X[:, 0] - X[:, 1] + noise
        return [
            [kind(random_state=seed).fit(X, of(y)).n_instructions_ for y in targets]
            for kind, of in ((BoostedGPClassifier, np.sign), (BoostedGPRegressor, np.array))
        ]

    results = np.array(Parallel(-1)(delayed(sizes)(seed) for seed in range(50)))
    counts = (results <= [1, 3, 3]).sum(axis=0)
    header = ["", "Noise: at most 1", "One column: at most 3", "Two columns: at most 3"]
    return header, [
        [title, *own] for title, own in zip(("Two classes", "Regression"), counts, strict=True)
    ]


def ours(X, y, X_test):
    model = BoostedGPClassifier(random_state=0).fit(X, y)
    return model.decision_function(X_test), model.n_instructions_


def our_card(X, y, X_test):
    card = ScorecardClassifier().fit(X, y)
    return -card.points(X_test), np.count_nonzero(card.card_["count"])


def ebm(X, y, X_test, **parameters):
    model = ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, **parameters).fit(X, y)
    return model.decision_function(X_test), sum(map(np.count_nonzero, model.bin_weights_))


def small_ebm(X, y, X_test):
    return ebm(X, y, X_test, interactions=0, max_bins=8)


def optbinning(X, y, X_test, n_columns=None):
    X, X_test = (own.astype(dict.fromkeys(text_columns(X), object)) for own in (X, X_test))
    kept = {"strategy": "highest", "top": n_columns} if n_columns else {"min": 0.02}
    binning = BinningProcess(
        list(X), categorical_variables=text_columns(X), selection_criteria={"iv": kept}
    )
    model = Scorecard(binning, LogisticRegression(max_iter=1000))
    model.fit(X, y.astype(int), metric_missing="empirical")
    return model.predict_proba(X_test)[:, 1], np.count_nonzero(model.table("detailed")["Count"])


MODELS = {
    "Boosted, defaults": ours,
    "ScorecardClassifier": our_card,
    "optbinning scorecard": optbinning,
    "EBM": ebm,
    "EBM, additive with 8 bins": small_ebm,
}


@cache
def against_peers(data, tables):
    def one(fit, X, y, X_test, y_test):
        scores, size = fit(X, y, X_test)
        return roc_auc_score(y_test, scores), size

    sets = [[load(data, "adult")], *([*splits(tables, name)] for name in RISK_TABLES)]
    return {
        title: [
            np.mean(Parallel(-1)(delayed(one)(fit, *own) for own in folds), axis=0)
            for folds in sets
        ]
        for title, fit in MODELS.items()
    }


def peer_table(arguments, place, form):
    results = against_peers(arguments.data, arguments.tables)
    rows = [[title, *(format(x[place], form) for x in own)] for title, own in results.items()]
    return ["", "Adult", *RISK_TABLES], rows


def scorecard_auc(arguments):
    return peer_table(arguments, 0, ".3f")


def scorecard_size(arguments):
    return peer_table(arguments, 1, ",.0f")


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("tables", type=Path, help="the folder of tables, as for suite.py")
    parser.add_argument("--seeds", type=int, default=6)
    run_parts(parser, [constraints, stability, plain_targets, scorecard_auc, scorecard_size])
