"""
Scoring in SQL
==============

The exported query runs on the raw table, and gives the estimator's own probabilities.
"""

import sqlite3
from contextlib import closing

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer

from skdssgp import BoostedGPClassifier
from skdssgp.export import to_sql

X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
y = benign.map({0: "malignant", 1: "benign"})
model = BoostedGPClassifier(max_instructions=4, random_state=0).fit(X, y)
query = to_sql(model, table="biopsies", dialect="sqlite", keep_columns=["id"])
print(query)

# %%
with closing(sqlite3.connect(":memory:")) as connection:
    X.to_sql("biopsies", connection, index_label="id")
    scored = pd.read_sql(query, connection, index_col="id").sort_index()
print(scored.head())
difference = scored["score"] - model.decision_function(X)
print("largest difference:", difference.abs().max())

plt.plot(model.predict_proba(X)[:, 1], scored["proba_malignant"], ".")
plt.xlabel("probability in Python")
plt.ylabel("probability in SQLite")
