"""Claim frequency, severity and premium on insurance policies, against a GLM and LightGBM."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import default_lightgbm, in_parallel, text_columns, with_categories
from lightgbm import early_stopping
from sklearn.compose import make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from skdssgp import BoostedGPRegressor

N_SEEDS = 2
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def deviance(loss: str, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    return mean_tweedie_deviance(y, predicted, sample_weight=weights, power=POWERS[loss])


def fit_ours(loss: str, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int) -> Callable:
    model = BoostedGPRegressor(loss=loss, random_state=seed)
    return model.fit(X, y, sample_weight=weights).predict


def fit_glm(loss: str, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int) -> Callable:
    """Return the prediction function of a GLM on eight bins a column, with a tuned ridge."""
    coder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text_columns(X)),
        remainder=KBinsDiscretizer(n_bins=8, random_state=seed),
        sparse_threshold=0,
    )
    coded = coder.fit_transform(X)

    def fit(alpha: float, rows: np.ndarray) -> TweedieRegressor:
        model = TweedieRegressor(power=POWERS[loss], alpha=alpha, solver="newton-cholesky")
        return model.fit(coded[rows], y[rows], sample_weight=weights[rows])

    def held_out_deviance(alpha: float) -> float:
        return sum(
            deviance(loss, y[test], fit(alpha, train).predict(coded[test]), weights[test])
            for train, test in KFold(n_splits=3, shuffle=True, random_state=seed).split(coded)
        )

    best_alpha = min(np.geomspace(1e-5, 10, 7), key=held_out_deviance)
    model = fit(best_alpha, np.arange(len(y)))
    return lambda new: model.predict(coder.transform(new))


def fit_lightgbm(
    loss: str, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int
) -> Callable:
    """Return the prediction function of small trees, stopped early on a fifth of the rows."""
    train, valid = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
    model = default_lightgbm("regression")
    model.set_params(objective=loss, n_estimators=2000, learning_rate=0.03, num_leaves=4)
    model.fit(
        X.iloc[train],
        y[train],
        sample_weight=weights[train],
        eval_X=X.iloc[valid],
        eval_y=y[valid],
        eval_sample_weight=[weights[valid]],
        callbacks=[early_stopping(100, verbose=False)],
    )
    return model.predict


def cross_validate(fit: Callable, path: Path, seed: int) -> pd.Series:
    """Return the mean deviances of frequency, severity and premium over three folds."""
    X = with_categories(pd.read_parquet(path))
    exposure = X.pop("exposure").to_numpy()
    claims = X.pop("claims").to_numpy()
    cost = X.pop("cost").to_numpy()
    frequency = claims / exposure
    severity = cost / np.maximum(claims, 1)
    premium = cost / exposure
    folds = []
    for train, test in KFold(n_splits=3, shuffle=True, random_state=0).split(X):
        paid_train = train[cost[train] > 0]
        paid = test[cost[test] > 0]
        predict_frequency = fit("poisson", X.iloc[train], frequency[train], exposure[train], seed)
        predict_severity = fit(
            "gamma", X.iloc[paid_train], severity[paid_train], claims[paid_train], seed
        )
        how_often = predict_frequency(X.iloc[test])
        how_much = predict_severity(X)
        fold = {
            "frequency": deviance("poisson", frequency[test], how_often, exposure[test]),
            "severity": deviance("gamma", severity[paid], how_much[paid], claims[paid]),
            "premium": deviance(
                "tweedie", premium[test], how_often * how_much[test], exposure[test]
            ),
        }
        folds.append(fold)
    return pd.DataFrame(folds).mean()


def insurance(folder: Path) -> pd.DataFrame:
    fits = {"BoostedGPRegressor": fit_ours, "GLM": fit_glm, "LightGBM": fit_lightgbm}
    tables = []
    for name in "cars", "motorcycles":
        path = folder / "insurance" / f"{name}.parquet"
        means = {}
        for title, fit in fits.items():
            jobs = [(fit, path, seed) for seed in range(N_SEEDS)]
            means[title] = pd.DataFrame(in_parallel(cross_validate, jobs)).mean()
        tables.append(pd.DataFrame(means).add_prefix(f"{name.capitalize()}: ", axis="index"))
    return pd.concat(tables).map("{:#.4g}".format).reset_index(names="Target")
