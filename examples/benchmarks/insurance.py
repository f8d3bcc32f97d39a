"""Frequency, severity and premium on tables of insurance policies, against a GLM and LightGBM.

The folder has a NAME.parquet for each table, with a row for each policy. The columns `exposure`,
`claims` and `cost` are its length in years, and the number and total cost of its claims. The other
columns are rating factors.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import command_line, run_parts, text_columns
from lightgbm import LGBMRegressor, early_stopping
from sklearn.compose import make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from skdssgp import BoostedGPRegressor

POWERS = {"poisson": 1, "gamma": 2}


def ours(loss, X, y, weights, seed):
    return BoostedGPRegressor(loss=loss, random_state=seed).fit(X, y, sample_weight=weights).predict


def glm(loss, X, y, weights, seed):
    """Return the prediction function of a GLM on eight bins a column, with a tuned ridge."""
    coder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text_columns(X)),
        remainder=KBinsDiscretizer(8, random_state=seed),
        sparse_threshold=0,
    )
    coded = coder.fit_transform(X)

    def fitted(alpha, rows):
        model = TweedieRegressor(power=POWERS[loss], alpha=alpha, solver="newton-cholesky")
        return model.fit(coded[rows], y[rows], weights[rows])

    def held_out_deviance(alpha):
        return sum(
            deviance(y[test], fitted(alpha, train).predict(coded[test]), weights[test], loss)
            for train, test in KFold(3, shuffle=True, random_state=seed).split(coded)
        )

    best = fitted(min(np.geomspace(1e-5, 10, 7), key=held_out_deviance), slice(None))
    return lambda new: best.predict(coder.transform(new))


def lightgbm(loss, X, y, weights, seed):
    """Return the prediction function of small trees, stopped early on a fifth of the rows."""
    train, test = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
    model = LGBMRegressor(
        objective=loss, n_estimators=2000, learning_rate=0.03, num_leaves=4, n_jobs=1, verbose=-1
    )
    return model.fit(
        X.iloc[train],
        y[train],
        sample_weight=weights[train],
        eval_X=X.iloc[test],
        eval_y=y[test],
        eval_sample_weight=[weights[test]],
        callbacks=[early_stopping(100, verbose=False)],
    ).predict


def deviance(y, predicted, weights, loss):
    return mean_tweedie_deviance(y, predicted, sample_weight=weights, power=POWERS.get(loss, 1.5))


def deviances(fit, policies, seed):
    """Return the mean deviances of frequency, severity and premium over three folds."""
    exposure, claims, cost = (policies[name].to_numpy() for name in ("exposure", "claims", "cost"))
    X = policies.drop(columns=["exposure", "claims", "cost"])
    X = X.astype(dict.fromkeys(text_columns(X), "category"))
    frequency, severity, results = claims / exposure, cost / np.maximum(claims, 1), []
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        paid, new_paid = train[cost[train] > 0], test[cost[test] > 0]
        how_often = fit("poisson", X.iloc[train], frequency[train], exposure[train], seed)(X)
        how_much = fit("gamma", X.iloc[paid], severity[paid], claims[paid], seed)(X)
        premium = how_often * how_much
        results.append(
            [
                deviance(frequency[test], how_often[test], exposure[test], "poisson"),
                deviance(severity[new_paid], how_much[new_paid], claims[new_paid], "gamma"),
                deviance((cost / exposure)[test], premium[test], exposure[test], "tweedie"),
            ]
        )
    return np.mean(results, axis=0)


def insurance(arguments):
    models, rows = {"BoostedGPRegressor": ours, "GLM": glm, "LightGBM": lightgbm}, []
    for path in sorted(arguments.tables.glob("*.parquet")):
        policies = pd.read_parquet(path)
        means = [
            np.mean([deviances(fit, policies, seed) for seed in range(arguments.seeds)], axis=0)
            for fit in models.values()
        ]
        for target, *own in zip(("frequency", "severity", "premium"), *means, strict=True):
            rows.append([f"{path.stem.capitalize()}: {target}", *(f"{x:#.4g}" for x in own)])
    return ["", *models], rows


if __name__ == "__main__":
    parser = command_line(__doc__, data=False)
    parser.add_argument("tables", type=Path, help="the folder of tables")
    parser.add_argument("--seeds", type=int, default=3)
    run_parts(parser, [insurance])
