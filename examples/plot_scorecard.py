"""
From a credit table to a scorecard
==================================

A raw table of loans becomes a card of points that keeps to the lender's policy. The card that the
committee signs is the model: it gives the decisions, the reasons for each refusal, and one SQL
query. The loans are simulated.
"""

import sqlite3
from contextlib import closing

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, train_test_split

from skdssgp import BoostedGPClassifier, ScorecardClassifier, explain, export, plot

rng = np.random.default_rng(0)
n = 20_000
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
withheld = rng.random(n) < 0.08
loans["income"] = loans.income.mask(withheld)
# The bureau reports -1 for an applicant who has never had a card, and those are a high risk.
no_card = rng.random(n) < 0.05
loans["card_use"] = loans.card_use.mask(no_card, -1)
defaulted = risk + 0.5 * withheld + 1.2 * no_card + rng.logistic(size=n) > 3.6
X, X_test, y, y_test = train_test_split(loans, defaulted, random_state=0)
print(X.head())

# %%
# The policy: at most five columns, no bin of fewer than 300 loans, and a risk that never rises with
# income or falls with debt. The data choose the shape of ``years_in_job``. The code -1 stands
# outside the order of its column, and gets a bin of its own.
effects = BoostedGPClassifier(
    monotonic_cst={"income": -1, "card_use": 1, "late_payments": 1, "years_in_job": "auto"},
    terms=["card_use == -1"],
    random_state=0,
)
card = ScorecardClassifier(effects, max_columns=5, max_bins=5, min_support=300).fit(X, y)
print(pd.DataFrame(card.card_).round(3).to_string(index=False))
print(f"\nAUC {roc_auc_score(y_test, card.decision_function(X_test)):.3f}")

# %%
# A loan's total alone gives its risk. On new loans, the rates of default bear that out.
_, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
plot.effect(card, X, "income", ax=left)
plot.effect(card, X, "years_in_job", ax=middle)
new = pd.DataFrame({"points": card.points(X_test), "defaulted": y_test})
observed = new.groupby(pd.qcut(new.points, 10), observed=True).mean()
right.plot("points", "risk", data=card.risk_table_, label="Card")
right.plot(observed.points, observed.defaulted, "o", label="New loans")
right.set(xlabel="Total points", ylabel="Risk")
right.legend()

# %%
# Applicants with a risk of 20% or more are refused, with up to two reasons each.
risks = pd.DataFrame(card.risk_table_)
cutoff = risks.points[risks.risk < 0.2].min()
print(f"The cut-off is {cutoff} points.\n")
policy = FixedThresholdClassifier(FrozenEstimator(card), threshold=0.2).fit(X, y)
refused = X_test[policy.predict(X_test)].head()
reasons = pd.DataFrame(explain.reasons(policy, refused, n=2, detail=True), index=refused.index)
reasons["points"] = card.points(refused)
print(reasons.to_string())

# %%
# The database gives the same points, decisions and reasons.
query = export.to_sql(policy, table="applications", keep_columns=["id"], reasons=2, detail=True)
with closing(sqlite3.connect(":memory:")) as connection:
    refused.to_sql("applications", connection, index_label="id")
    print(pd.read_sql(query, connection).round(3).to_string(index=False))

# %%
# Without the reasons, the query reads as the card does.
print(export.to_sql(policy, table="applications", dialect="duckdb"))

# %%
# For an officer to add up by hand, each bin can have 0 to 5 points. More then mean a higher risk.
small = ScorecardClassifier(effects, max_columns=4, max_bins=3, max_points=5).fit(X, y)
print(pd.DataFrame(small.card_).query("count > 0").round(3).to_string(index=False))
print(f"\nAUC {roc_auc_score(y_test, small.points(X_test)):.3f}")
