"""
Finding a law in noisy measurements
===================================

The rate of an enzyme is measured 600 times, with an error of 1%, at different concentrations of its
substrate and of an inhibitor. The day and the room's humidity are recorded too, and play no part.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skdssgp import DSSGPRegressor
from skdssgp.export import to_latex


def true_rate(X):
    return 8.4 * X.substrate / (X.substrate + 0.83) * np.exp(-0.37 * X.inhibitor)


rng = np.random.default_rng(0)
values = rng.uniform(low=[0.2, 0, 1, 30], high=[10, 3, 30, 70], size=(600, 4))
X = pd.DataFrame(values, columns=["substrate", "inhibitor", "day", "humidity"])
noise = 0.01 * true_rate(X).mean()
rate = true_rate(X) + rng.normal(0, noise, len(X))

model = DSSGPRegressor(random_state=0).fit(X, rate)
formulas = pd.DataFrame(model.front_)
print(formulas[["n_instructions", "error", "text"]].to_string(index=False))
print(model.form_)
print(pd.DataFrame(model.constants_))
print(to_latex(model, plain=True))

# %%
# The error on held-out rows falls until it meets the noise. Longer formulas only fit that
# noise, so the model is the one where it levels off.
plt.semilogy(model.front_["n_instructions"], model.front_["error"], "o-")
plt.axhline(noise, color="0.6", label="noise")
plt.xlabel("instructions")
plt.ylabel("held-out error")
plt.legend()

# %%
# The law holds far beyond the measurements, whereas a shorter formula does not.
new = pd.DataFrame({"substrate": np.linspace(0.2, 40, 200)}).assign(inhibitor=1, day=1, humidity=50)
shorter = model.pruned(model.n_instructions_ - 1)
near = (X.inhibitor - 1).abs() < 0.2
plt.figure()
plt.scatter(X.substrate[near], rate[near], s=8, color="0.6", label="measured")
plt.plot(new.substrate, true_rate(new), "k:", label="true", zorder=3)
for fitted in model, shorter:
    plt.plot(new.substrate, fitted.predict(new), label=f"{fitted.n_instructions_} instructions")
plt.xlabel("substrate, with about 1 of inhibitor")
plt.ylabel("rate")
plt.legend()
