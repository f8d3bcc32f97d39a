"""
A Pipeline on a mixed table
===========================

Text, booleans and missing values need no preparation. Only the date does, and a Pipeline step
turns it into a number. The model is then read in the table's own names and units.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdssgp import BoostedGPClassifier, plot
from skdssgp.export import to_text

rng, n = np.random.default_rng(0), 20_000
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


def days_since_joining(X):
    return X.assign(days=(today - X.joined).dt.days).drop(columns="joined")


pipeline = make_pipeline(
    FunctionTransformer(days_since_joining), BoostedGPClassifier(max_instructions=6, random_state=0)
).fit(X_train, y_train)
print(f"accuracy: {pipeline.score(X_test, y_test):.3f}\n")
print(to_text(pipeline[-1]))

# %%
# The same formula as a graph, and what its terms add to one customer's score.
plot.program_graph(pipeline[-1])
plot.contributions(pipeline[-1], days_since_joining(X_test), row=1)
