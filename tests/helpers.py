"""Small data sets, and estimators that are quick to fit."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    CascadeGPClassifier,
    DSSGPClassifier,
)

QUICK = {
    DSSGPClassifier: {"n_runs": 2, "max_blocks": 60},
    BalancedBlockGPClassifier: {"n_runs": 2, "max_blocks": 60},
    CascadeGPClassifier: {"n_layers": 3, "max_blocks": 40},
    BoostedGPClassifier: {"max_rounds": 5},
}
every_kind = pytest.mark.parametrize("kind", QUICK)
paper_kinds = pytest.mark.parametrize("kind", list(QUICK)[:3])
single_kinds = pytest.mark.parametrize("kind", list(QUICK)[:2])


def quick(kind, **parameters):
    return kind(**{"random_state": 0, **QUICK[kind], **parameters})


def linear(n_rows=1000, n_columns=5, seed=0, noise=0.3, threshold=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, (X[:, 0] - X[:, 1] + noise * rng.normal(size=n_rows) > threshold).astype(int)


def curved(n_rows=1000, seed=0):
    """A product and a step, on which a linear model scores about 0.65."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, 3 * X[:, 0] * X[:, 1] + 3 * (X[:, 2] > 0.5) + rng.logistic(size=n_rows) / 2 > 1


def mixed(n_rows=1000, n_classes=2, seed=0):
    """Numbers, text, codes, booleans and gaps, all of which bear on the label."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(10, 0.5, n_rows)),
            "colour": rng.choice(np.array(["red", "green", "blue", None]), n_rows),
            "size": pd.Categorical(rng.choice([10, 20, 35], n_rows)),
            "member": rng.random(n_rows) < 0.4,
        }
    )
    score = (
        (X.age - 50) / 15
        + 2 * (X.colour == "red")
        + (X["size"] == 20)
        + X.member
        - 2 * X.income.isna()
    )
    score = score.to_numpy(float) + 0.3 * rng.normal(size=n_rows)
    edges = np.quantile(score, np.linspace(0, 1, n_classes + 1)[1:-1])
    return X, np.array(["low", "mid", "top"])[np.digitize(score, edges)]


def python_command(source):
    return [sys.executable, "-c", textwrap.dedent(source)]


def run_python(source, **environment):
    """What the source prints, run in a new process."""
    done = subprocess.run(
        python_command(source), env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
