"""
Tuning the subset selection
===========================

``subset_size`` and ``difficulty_weight`` are ordinary parameters. On a small table they matter
only to the paper's own algorithm, which compares programs on the subsets alone.
A ``difficulty_weight`` of zero draws rows by age alone, and one of 1 by difficulty alone.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

from skdssgp import DSSGPClassifier

X, y = make_classification(10_000, n_informative=6, weights=[0.85], flip_y=0.05, random_state=0)
grid = {"subset_size": [20, 50, 200], "difficulty_weight": [0.0, 0.35, 0.7, 1.0]}
model = DSSGPClassifier.as_published(max_blocks=300, random_state=0)
search = GridSearchCV(model, grid, scoring="roc_auc", cv=3).fit(X, y)
print(search.best_params_)

results = pd.DataFrame(search.cv_results_["params"])
results["auc"] = search.cv_results_["mean_test_score"]
auc = results.pivot(index="difficulty_weight", columns="subset_size", values="auc")
auc.plot(marker="o")
plt.ylabel("cross-validated AUC")
