"""Test error and AUC on the paper's five tables, beside LightGBM and logistic regression."""

from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    CLASSIFIERS,
    PAPER_TABLES,
    Split,
    default_lightgbm,
    in_parallel,
    read_paper_table,
    recoded,
    seeded,
    text_columns,
    with_categories,
)
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skdssgp import BoostedGPClassifier

N_SEEDS = 3
MODELS = {kind.__name__: kind(n_runs=1) for kind in CLASSIFIERS}
MODELS["Boosted, max_instructions=30"] = BoostedGPClassifier(max_instructions=30)


def one_hot(split: Split) -> Split:
    """Give each category a column, and standardise the numeric columns."""
    encoder = OneHotEncoder(handle_unknown="ignore"), text_columns(split.X)
    coder = make_column_transformer(encoder, remainder=StandardScaler()).fit(split.X)
    return split._replace(X=coder.transform(split.X), X_test=coder.transform(split.X_test))


def measure(folder: Path, title: str, name: str, seed: int) -> dict:
    split = read_paper_table(folder, name)
    if title == "LightGBM":
        model = default_lightgbm()
        split = recoded(split, with_categories)
    elif title == "Logistic regression":
        model = LogisticRegression(max_iter=1000)
        split = one_hot(split)
    else:
        model = seeded(MODELS[title], seed)
    scores = model.fit(split.X, split.y).decision_function(split.X_test)
    return {
        "model": title,
        "table": name,
        "error": 100 * np.mean((scores > 0) != split.y_test),
        "auc": roc_auc_score(split.y_test, scores),
        "size": model.n_instructions_ if title in MODELS else np.nan,
    }


def paper_tables(folder: Path) -> pd.DataFrame:
    peers = ["LightGBM", "Logistic regression"]
    fits = [(peer, 0) for peer in peers]
    fits += [(title, seed) for title in MODELS for seed in range(N_SEEDS)]
    jobs = [(folder, title, name, seed) for title, seed in fits for name in PAPER_TABLES]
    medians = pd.DataFrame(in_parallel(measure, jobs)).groupby(["model", "table"]).median()
    rows = []
    for title in [*MODELS, *peers]:
        own = medians.loc[title]
        row = {"Model": title}
        for name, column in PAPER_TABLES.items():
            row[column] = f"{own['error'][name]:.2f} ({own['auc'][name]:.4f})"
        if title in MODELS:
            row["Instructions"] = f"{own['size'].min():.0f} to {own['size'].max():.0f}"
        rows.append(row)
    return pd.DataFrame(rows)
