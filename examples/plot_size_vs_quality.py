"""
Size against quality
====================

One boosted fit holds a whole family of smaller models. Plot their errors against their sizes, and
choose the largest that you are willing to read.
"""

from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

from skdssgp import BoostedGPClassifier, plot
from skdssgp.export import to_text

X, target = make_friedman1(20_000, noise=1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, target > 15, random_state=0)
model = BoostedGPClassifier(random_state=0).fit(X_train, y_train)
plot.size_vs_quality(model, X_test, y_test)

# %%
small = model.pruned(12)
for candidate in model, small:
    accuracy = candidate.score(X_test, y_test)
    print(f"{candidate.n_instructions_} instructions: accuracy {accuracy:.3f}")
print(f"\n{to_text(small)}")
