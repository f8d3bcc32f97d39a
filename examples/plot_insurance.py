"""
Insurance: claim frequency, severity and pure premium
=====================================================

An insurer wants to know what a policy is expected to cost in a year, which is its pure premium.
This example estimates it in two ways: as the number of claims times the size of a claim, and
directly with the Tweedie loss. Each model is compared with a generalised linear model (GLM) from
scikit-learn.

The policies are generated, so the true premium is known. The scores show how the methods behave on
these made-up effects, and say nothing of a real portfolio.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from skdssgp import BoostedGPRegressor
from skdssgp.export import to_text


def true_frequency(policies):
    """Return the expected claims in a year. They are high for the young, and in the city."""
    by_area = policies.area.map({"country": 0.7, "town": 1.0, "city": 1.5})
    return 0.15 * by_area * np.exp(0.09 * (30 - policies.age).clip(0))


def true_severity(policies):
    """Return the expected size of a claim. It grows with the value of the car."""
    return 2000 * np.sqrt(policies.car_value / 15_000)


rng = np.random.default_rng(0)
n = 40_000
policies = pd.DataFrame(
    {
        "age": rng.integers(18, 80, n),
        "area": rng.choice(["country", "town", "city"], n),
        "car_value": rng.lognormal(9.6, 0.6, n).round(-2),
        "colour": rng.choice(["black", "blue", "red", "white"], n),  # has no effect
        "exposure": rng.uniform(0.1, 1.5, n).clip(max=1).round(2),  # the years of cover
    }
)
policies["claims"] = rng.poisson(policies.exposure * true_frequency(policies))
policies["cost"] = rng.gamma(2 * policies.claims, true_severity(policies) / 2)
train, test = train_test_split(policies, random_state=0)
factors = ["age", "area", "car_value", "colour"]

# %%
# Frequency
# ---------
# A policy that ran for half a year is expected to have half as many claims. The offset
# ``log(exposure)`` says so: it is a term whose weight is fixed at 1.
frequency = BoostedGPRegressor(loss="poisson", offset="log(exposure)", max_terms=4, random_state=0)
frequency.fit(train[[*factors, "exposure"]], train.claims)
print(to_text(frequency))

# %%
# Severity
# --------
# Only policies with a claim say anything about its size. The target is their mean cost per claim,
# and a mean of several claims gets more weight.
claimed = train[train.claims > 0]
claimed_test = test[test.claims > 0]
severity = BoostedGPRegressor(loss="gamma", max_terms=3, random_state=0)
severity.fit(claimed[factors], claimed.cost / claimed.claims, sample_weight=claimed.claims)
print(to_text(severity))

# %%
# Pure premium
# ------------
# The Tweedie loss takes a cost that is zero for most policies, so one model can do the work of
# both. Here the exposure is given in the other way: the target is the cost for each year of cover,
# and the years are its weight.
premium = BoostedGPRegressor(loss="tweedie", power=1.5, max_terms=4, random_state=0)
premium.fit(train[factors], train.cost / train.exposure, sample_weight=train.exposure)
print(to_text(premium))


# %%
# Against GLMs, on held-out policies
# ----------------------------------
# The GLMs get splines of the numeric columns, so that they too can bend. A lower deviance is
# better. Most of it is chance, so even the true values score only a little better than a constant.
def fit_glm(glm, rows, target, weights):
    encoder = make_column_transformer(
        (SplineTransformer(knots="quantile"), ["age", "car_value"]),
        (OneHotEncoder(), ["area", "colour"]),
    )
    glm.set_params(alpha=1e-4, solver="newton-cholesky")
    glm.fit(encoder.fit_transform(rows), target / weights, sample_weight=weights)
    return make_pipeline(encoder, glm)


glm_frequency = fit_glm(PoissonRegressor(), train, train.claims, train.exposure)
glm_severity = fit_glm(GammaRegressor(), claimed, claimed.cost, claimed.claims)
glm_premium = fit_glm(TweedieRegressor(power=1.5), train, train.cost, train.exposure)

# For each method, its functions that give the yearly frequency, the severity and the premium.
methods = {
    "constant": (
        lambda rows: np.full(len(rows), train.claims.sum() / train.exposure.sum()),
        lambda rows: np.full(len(rows), train.cost.sum() / train.claims.sum()),
        lambda rows: np.full(len(rows), train.cost.sum() / train.exposure.sum()),
    ),
    "GLM": (glm_frequency.predict, glm_severity.predict, glm_premium.predict),
    "skdssgp": (
        lambda rows: frequency.predict(rows.assign(exposure=1.0)),
        severity.predict,
        premium.predict,
    ),
    "truth": (
        true_frequency,
        true_severity,
        lambda rows: true_frequency(rows) * true_severity(rows),
    ),
}


def deviance(totals, weights, predicted, power):
    return mean_tweedie_deviance(totals / weights, predicted, sample_weight=weights, power=power)


deviances = {}
for name, (frequency_of, severity_of, premium_of) in methods.items():
    product = frequency_of(test) * severity_of(test)
    claim_sizes = severity_of(claimed_test)
    deviances[name] = {
        "frequency": deviance(test.claims, test.exposure, frequency_of(test), power=1),
        "severity": deviance(claimed_test.cost, claimed_test.claims, claim_sizes, power=2),
        "premium, as a product": deviance(test.cost, test.exposure, product, power=1.5),
        "premium, directly": deviance(test.cost, test.exposure, premium_of(test), power=1.5),
    }
print(pd.DataFrame(deviances).round(4))

# %%
# The premium by age
# ------------------
# This is what each model would charge for a year's cover of one car in a town.
quotes = pd.DataFrame({"age": range(18, 80), "area": "town", "car_value": 15_000, "colour": "red"})
colours = {"truth": "black", "GLM": "tab:orange", "skdssgp": "tab:blue"}
for name, colour in colours.items():
    frequency_of, severity_of, premium_of = methods[name]
    product = frequency_of(quotes) * severity_of(quotes)
    if name == "truth":
        plt.plot(quotes.age, product, color=colour, linewidth=5, alpha=0.25, label=name)
    else:
        plt.plot(quotes.age, product, color=colour, label=f"{name}, frequency times severity")
        plt.plot(quotes.age, premium_of(quotes), "--", color=colour, label=f"{name}, Tweedie")
plt.xlabel("age of the driver")
plt.ylabel("pure premium for a year")
plt.legend()
