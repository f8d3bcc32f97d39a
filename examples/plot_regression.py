"""
Regression: a law, and a band of quantiles
==========================================

Where the data follow a product of powers, the boosted regressor gives that formula. With
``clip=False`` it holds outside the training range too.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skdssgp import BoostedGPRegressor
from skdssgp.export import to_text

rng = np.random.default_rng(0)
values = rng.uniform(low=[1, 250, 5, 0, 0], high=[4, 400, 40, 24, 99], size=(3000, 5))
X = pd.DataFrame(values, columns=["moles", "kelvin", "litres", "hour", "batch"])
pressure = 8.314 * X.moles * X.kelvin / X.litres
law = BoostedGPRegressor(clip=False, random_state=0).fit(X, pressure)
print(to_text(law))

# %%
# With noise that grows with the volume, the quantile loss gives a band around the median.
measured = 2000 / X.litres + rng.normal(size=len(X)) * X.litres
volumes = X.sort_values("litres")[["litres"]]
plt.scatter(X.litres, measured, s=4, color="0.7")
for quantile in 0.05, 0.5, 0.95:
    model = BoostedGPRegressor(
        loss="quantile", quantile=quantile, max_instructions=8, random_state=0
    )
    model.fit(X[["litres"]], measured)
    plt.plot(volumes, model.predict(volumes), label=f"{quantile:.0%}")
plt.xlabel("litres")
plt.legend()
