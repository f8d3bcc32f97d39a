"""
A subset strategy of your own
=============================

A strategy is a generator in plain Python. It yields the rows to train on, and is told which of
them the best program gets wrong. This one keeps those rows and adds random ones.
"""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from skdssgp import DSSGPClassifier, plot
from skdssgp.subsets import SubsetStrategy, Visit


class HardAndRandom(SubsetStrategy):
    """Train on the rows that were missed last time, and on fresh ones."""

    def __init__(self, subset_size=200, hard_share=0.2, n_steps=500):
        self.subset_size = subset_size
        self.hard_share = hard_share
        self.n_steps = n_steps

    def visits(self, y, rng):
        max_hard = int(self.hard_share * self.subset_size)
        hard = np.empty(0, dtype=int)
        for _ in range(self.n_steps):
            fresh = rng.integers(len(y), size=self.subset_size - len(hard))
            rows = np.concatenate([hard, fresh])
            outcome = yield Visit(rows, n_subsets=10)
            missed = rng.permutation(rows[outcome.wrong])
            hard = missed[:max_hard]


X, y = make_classification(20_000, n_informative=5, weights=[0.8], random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = DSSGPClassifier(strategy=HardAndRandom(), random_state=0).fit(X_train, y_train)
print(f"accuracy: {model.score(X_test, y_test):.3f}")
plot.learning_curves(model)
