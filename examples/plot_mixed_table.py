"""
A mixed table
=============

Text, dates, booleans and missing values need no preparation. The model is shown in the table's own
names and units.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from skdssgp import BoostedGPClassifier, plot
from skdssgp.export import to_text

rng = np.random.default_rng(0)
n = 20_000
today = pd.Timestamp("2025-01-01")
X = pd.DataFrame(
    {
        "plan": rng.choice(["monthly", "yearly", "trial"], n),
        "joined": today - pd.to_timedelta(rng.integers(2000, size=n), "D"),
        "complaints": rng.poisson(0.7, n),
        "rating": np.where(rng.random(n) < 0.3, np.nan, rng.integers(1, 6, n)),
        "autopay": rng.random(n) < 0.5,
    }
)
risk = (
    2 * (X.plan == "trial")
    + X.complaints * ~X.autopay
    + X.rating.isna()
    - (today - X.joined).dt.days / 700
)
y = np.where(risk + rng.logistic(size=n) > 2, "leaves", "stays")
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = BoostedGPClassifier(max_instructions=6, random_state=0).fit(X_train, y_train)
print(f"accuracy: {model.score(X_test, y_test):.3f}\n")
print(to_text(model))

# %%
# These plots show the same formula as a graph, and what its terms add to one customer's score.
plot.program_graph(model)
plot.contributions(model, X_test, row=1)
