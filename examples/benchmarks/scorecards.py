"""Scorecards against optbinning and EBM, and what constraints cost."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Split, in_parallel, read_paper_table, text_columns, three_folds
from interpret.glassbox import ExplainableBoostingClassifier
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skdssgp import BoostedGPClassifier, ScorecardClassifier
from skdssgp.export import to_sql

N_SEEDS = 4
TABLES = "Adult", "german", "telco_churn", "credit", "lending_club", "attrition"
RISING = ["capital_gain", "education_num", "hours_per_week"]
CONSTRAINTS = {
    "None": {},
    "Three columns rising": {"monotonic_cst": dict.fromkeys(RISING, 1)},
    'monotonic_cst="auto"': {"monotonic_cst": "auto"},
    "Pairwise interactions": {"interaction_cst": "pairwise"},
    "No interactions": {"interaction_cst": "no_interactions"},
    "min_support=500": {"min_support": 500},
    "max_instructions=30": {"max_instructions": 30},
    "max_terms=10": {"max_terms": 10},
}

# These are a model's scores of the test rows, and its size.
Scored = tuple[np.ndarray, int]


def read_folds(folder: Path, name: str) -> list[Split]:
    """Return Adult's own split, or three folds of another table. The rarer class is the event."""
    if name == "Adult":
        return [read_paper_table(folder, "adult")]
    X = pd.read_parquet(folder / "suite" / f"{name}.parquet")
    labels = X.pop("target")
    y = (labels == labels.value_counts().idxmin()).to_numpy()
    return three_folds(X, y, stratify=True)


def fit_boosted(split: Split) -> Scored:
    model = BoostedGPClassifier(random_state=0).fit(split.X, split.y)
    return model.decision_function(split.X_test), model.n_instructions_


def fit_card(split: Split, **parameters: Any) -> Scored:
    model = ScorecardClassifier(**parameters).fit(split.X, split.y)
    return model.decision_function(split.X_test), np.count_nonzero(model.card_["count"])


def fit_ebm(split: Split, **parameters: Any) -> Scored:
    model = ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, **parameters)
    model.fit(split.X, split.y)
    return model.decision_function(split.X_test), sum(map(np.count_nonzero, model.bin_weights_))


def fit_optbinning(split: Split, n_columns: int | None = None) -> Scored:
    """Keep the columns of the highest information value, or all that have at least 0.02."""
    as_objects = dict.fromkeys(text_columns(split.X), object)
    selection = {"min": 0.02} if n_columns is None else {"strategy": "highest", "top": n_columns}
    binning = BinningProcess(
        variable_names=list(split.X),
        categorical_variables=list(as_objects),
        selection_criteria={"iv": selection},
    )
    model = Scorecard(binning, LogisticRegression(max_iter=1000))
    model.fit(split.X.astype(as_objects), split.y.astype(int), metric_missing="empirical")
    scores = model.predict_proba(split.X_test.astype(as_objects))[:, 1]
    return scores, np.count_nonzero(model.table("detailed")["Count"])


MODELS = {
    "BoostedGPClassifier": fit_boosted,
    "EBM": fit_ebm,
    "EBM, additive with 8 bins": partial(fit_ebm, interactions=0, max_bins=8),
    "ScorecardClassifier": fit_card,
    "optbinning": fit_optbinning,
    "ScorecardClassifier, 10 columns": partial(fit_card, max_columns=10),
    "optbinning, 10 columns": partial(fit_optbinning, n_columns=10),
    "ScorecardClassifier, 5 columns": partial(fit_card, max_columns=5),
    "optbinning, 5 columns": partial(fit_optbinning, n_columns=5),
    "ScorecardClassifier, 10 terms of 0 to 5 points": partial(
        fit_card, estimator=BoostedGPClassifier(max_terms=10, random_state=0), max_points=5
    ),
}


def measure_model(folder: Path, title: str, name: str) -> dict[str, str]:
    """Return a model's mean AUC on a table, with its mean size in brackets."""
    results = []
    for fold in read_folds(folder, name):
        scores, size = MODELS[title](fold)
        results.append((roc_auc_score(fold.y_test, scores), size))
    auc, size = np.mean(results, axis=0)
    return {"model": title, "table": name, "cell": f"{auc:.3f} ({size:,.0f})"}


def scorecards(folder: Path) -> pd.DataFrame:
    jobs = [(folder, title, name) for title in MODELS for name in TABLES]
    results = pd.DataFrame(in_parallel(measure_model, jobs))
    table = results.pivot(index="model", columns="table", values="cell")
    return table.loc[list(MODELS), list(TABLES)].reset_index(names="Model")


def measure_constraint(folder: Path, title: str, seed: int) -> tuple[float, int, float]:
    """Return the test AUC on Adult, the number of terms, and the kilobytes of the model's SQL."""
    split = read_paper_table(folder, "adult")
    model = BoostedGPClassifier(**CONSTRAINTS[title], random_state=seed).fit(split.X, split.y)
    auc = roc_auc_score(split.y_test, model.decision_function(split.X_test))
    return auc, len(model.terms_["text"]), len(to_sql(model)) / 1000


def constraints(folder: Path) -> pd.DataFrame:
    rows = []
    for title in CONSTRAINTS:
        jobs = [(folder, title, seed) for seed in range(N_SEEDS)]
        auc, n_terms, kilobytes = np.median(in_parallel(measure_constraint, jobs), axis=0)
        rows.append([title, f"{auc:.4f}", f"{n_terms:.0f}", f"{kilobytes:.0f}"])
    return pd.DataFrame(rows, columns=["Constraint", "AUC", "Terms", "SQL, kB"])
