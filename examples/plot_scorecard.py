"""
From a credit table to a scorecard
==================================

A raw table of loans becomes a model that keeps to the lender's policy, a card of points, the
reasons for each refusal, and one SQL query. The loans are simulated.
"""

import sqlite3
from contextlib import closing

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, train_test_split

from skdssgp import BoostedGPClassifier, explain, export, plot

rng, n = np.random.default_rng(0), 20_000
loans = pd.DataFrame(
    {
        "income": rng.lognormal(10.6, 0.5, n).round(-2),
        "card_use": rng.beta(1.5, 3, n).round(2),
        "late_payments": rng.poisson(0.4, n),
        "years_in_job": rng.exponential(6, n).round(),
        "home": rng.choice(["owner", "mortgage", "rent", "other"], n, p=[0.2, 0.35, 0.4, 0.05]),
        "branch": rng.choice(["north", "south", "online"], n),
    }
)
risk = (
    -1.1 * np.log(loans.income / 40_000)
    + 4 * (loans.card_use - 0.5).clip(0)
    + 0.9 * loans.late_payments.clip(0, 2)
    + 0.7 * (loans.years_in_job < 2)
    + 0.6 * loans.home.isin(["rent", "other"])
)
loans["income"] = loans.income.mask(withheld := rng.random(n) < 0.08)
defaulted = risk + 0.5 * withheld + rng.logistic(size=n) > 3.6
X, X_test, y, y_test = train_test_split(loans, defaulted, random_state=0)
print(X.head())

# %%
# The policy: one column in each term, no rule on fewer than 300 loans, and a risk that never rises
# with income or falls with debt.
model = BoostedGPClassifier(
    monotonic_cst={"income": -1, "years_in_job": -1, "card_use": 1, "late_payments": 1},
    interaction_cst="no_interactions",
    max_terms=8,
    min_support=300,
    random_state=0,
).fit(X, y)
print(pd.DataFrame(model.terms_).drop(columns="columns").to_string())
print(f"\nAUC {roc_auc_score(y_test, model.decision_function(X_test)):.3f}")

_, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
for column, ax in zip(["income", "card_use", "home"], axes, strict=True):
    plot.effect(model, X, column, ax=ax)

# %%
# The committee strikes out the terms on the kind of home, and the rest are weighted anew.
terms = pd.DataFrame(model.terms_)
kept = terms.text[["home" not in columns for columns in terms["columns"]]]
signed = clone(model).set_params(terms=list(kept), max_rounds=0).fit(X, y)
print(f"AUC {roc_auc_score(y_test, signed.decision_function(X_test)):.3f}\n")
print(pd.DataFrame(explain.scorecard(signed, X, y, max_bins=5)).round(3).to_string(index=False))

# %%
# Applicants with a risk of 20% or more are refused, with up to two reasons each.
policy = FixedThresholdClassifier(signed, threshold=0.2).fit(X, y)
refused = X_test[policy.predict(X_test)].head()
print(refused.assign(reasons=explain.reasons(policy, refused, n=2).tolist()).to_string())

# %%
# The database gives the same decisions and reasons.
query = export.to_sql(policy, table="applications", keep_columns=["id"], reasons=2)
with closing(sqlite3.connect(":memory:")) as connection:
    refused.to_sql("applications", connection, index_label="id")
    print(pd.read_sql(query, connection).round(3).to_string(index=False))

# %%
# Without the reasons, the query is short enough to read.
print(export.to_sql(policy, table="applications", dialect="duckdb"))
