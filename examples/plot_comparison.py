"""
Comparing with other classifiers
================================

This measures the cross-validated AUC on a generated problem with interactions. For real data, see
:doc:`../benchmarks`.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from skdssgp import BoostedGPClassifier, CascadeGPClassifier, DSSGPClassifier

X, y = make_classification(6000, n_informative=8, weights=[0.8], flip_y=0.03, random_state=0)
models = [
    LogisticRegression(),
    DecisionTreeClassifier(max_leaf_nodes=32, random_state=0),
    DSSGPClassifier(random_state=0),
    CascadeGPClassifier(n_layers=6, random_state=0),
    HistGradientBoostingClassifier(random_state=0),
    BoostedGPClassifier(random_state=0),
]
_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for model in models:
    scores = cross_val_score(model, X, y, scoring="roc_auc", cv=4)
    name = type(model).__name__
    ax.plot(scores, [name] * len(scores), "o", alpha=0.7)
    print(f"{name:32}{scores.mean():.3f}")
ax.set_xlabel("AUC in each fold")
