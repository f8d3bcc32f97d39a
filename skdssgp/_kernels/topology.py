"""The links between a block's rows in topology-based subset selection."""

import numpy as np

from .compiler import entry
from .layout import Array


@entry
def choose_weakly_linked(links: Array, attraction: Array, chosen: Array) -> None:
    """Fill ``chosen`` with rows, each in turn the one least linked to those already chosen.

    ``attraction`` starts as noise that breaks ties.
    """
    for k in range(len(chosen)):
        row = 0
        least = attraction[0]
        for i in range(len(attraction)):
            if attraction[i] < least:
                row = i
                least = attraction[i]
        of_row = links[row]
        for i in range(len(attraction)):
            attraction[i] += of_row[i]
        chosen[k] = row
        attraction[row] = np.inf


@entry
def update_links(links: Array, decay: float, chosen: Array, solved: Array) -> None:
    """Let all links decay, and link the chosen rows by the chance that both are solved."""
    for i in range(len(links)):
        of_row = links[i]
        for j in range(len(of_row)):
            of_row[j] *= np.float32(decay)
    for a in range(len(chosen)):
        for b in range(len(chosen)):
            links[chosen[a], chosen[b]] += solved[a] * solved[b]
