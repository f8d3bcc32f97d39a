"""
A rare-event model through a year
=================================

A fraud model is fitted once, and gets a threshold from the number of alerts that a team can review.
From July, amounts grow and new accounts are used for more fraud. The drift measures show the larger
amounts at once. The new fraud shows only when the labels arrive, and refitting the weights corrects
the model for it.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from skdssgp import BoostedGPClassifier, monitor

rng = np.random.default_rng(0)


def payments(month, n_rows=30_000):
    table = pd.DataFrame(
        {
            "amount": rng.lognormal(3 + 0.1 * max(month - 6, 0), 1, n_rows),
            "account_days": rng.exponential(400, n_rows).round(),
            "channel": rng.choice(["shop", "web", "phone"], n_rows, p=[0.6, 0.3, 0.1]),
        }
    )
    channel_effect = table.channel.map({"shop": 0, "web": 1.5, "phone": 0.5})
    new_account_effect = 3 if month > 6 else 1.2
    is_new = table.account_days < 30
    score = np.log(table.amount) + channel_effect + new_account_effect * is_new
    return table.assign(month=month, fraud=rng.binomial(1, expit(score - 9.5)))


def with_budget(model, rows, rate=0.01):
    """Return the model with the threshold that flags this share of the rows."""
    cutoffs = monitor.cutoffs(model, rows, "fraud", rates=[rate])
    return FixedThresholdClassifier(FrozenEstimator(model), threshold=cutoffs["threshold"][0])


past = payments(month=0, n_rows=150_000).drop(columns="month")
december = payments(month=0)
model = BoostedGPClassifier(monotonic_cst={"amount": 1}, max_terms=10, random_state=0)
model.fit(past, "fraud")

# %%
# What would each alert budget catch, on rows that the fit has not seen?

budgets = monitor.cutoffs(model, december, "fraud", amounts="amount", rates=[0.002, 0.01, 0.05])
print(pd.DataFrame(budgets)[["rate", "threshold", "precision", "recall", "amount_recall"]].round(3))
deployed = with_budget(model, december)

# %%
# Drift can be measured each month without labels. Performance has to wait until they arrive.

year = pd.concat([payments(month) for month in range(1, 13)], ignore_index=True)
drift = pd.DataFrame(monitor.drift(deployed, year, by="month"))
performance = pd.DataFrame(monitor.performance(deployed, year, "fraud", by="month"))

_, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.3), layout="constrained")
psi = drift.pivot(index="month", columns="column", values="psi")
psi.plot(ax=left, title="stability index")
drift.groupby("month").flagged.first().plot(ax=middle, title="share of rows flagged")
ratio = performance.query("metric == 'observed_over_expected'")
errors = [ratio.value - ratio.low, ratio.high - ratio.value]
right.errorbar(ratio.month, ratio.value, yerr=errors, fmt="o")
right.axhline(1, color="0.7")
right.set(title="observed over expected fraud", xlabel="month")

# %%
# The same terms get new weights from July and August, and September gives the new threshold. We
# then compare the old model with the new one on the last quarter.

refitted = model.refitted(year.query("month in (7, 8)"), "fraud")
challenger = with_budget(refitted, year.query("month == 9"))
comparison = monitor.compare(deployed, challenger, year.query("month > 9"), "fraud")
print(pd.DataFrame(comparison).round(3))
