"""Folds, hold-outs and parts."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skdssgp._glm.splitting import Splitter
from tests.problems import seeds


def strata(rng, counts=(500, 50, 4)):
    return rng.permutation(np.repeat(np.arange(len(counts), dtype=np.uint8), counts))


@given(seeds)
def test_folds_are_stratified(seed):
    y = strata(np.random.default_rng(seed), (500, 50, 5))
    folds = Splitter(y, None).folds(5, [seed])
    assert all(np.bincount(y[folds == fold]).tolist() == [100, 10, 1] for fold in range(5))


@given(seeds)
def test_held_out_parts_are_stratified_and_apart(seed):
    y = strata(rng := np.random.default_rng(seed))
    validation, calibration, excluded = Splitter(y, None).holdout(True, True, rng)
    for part in validation, calibration:
        assert np.bincount(y[part]).tolist() == [100, 10, 4]
    assert set(y[np.intersect1d(validation, calibration)]) == {2}
    assert set(excluded) == {row for row in (*validation, *calibration) if y[row] < 2}


@given(seeds, st.sampled_from([3, 8, 200]))
def test_every_split_keeps_a_group_together(seed, n_groups):
    y = strata(rng := np.random.default_rng(seed), (500, 100))
    groups = 2 * rng.integers(n_groups, size=600)
    splitter, every = Splitter(y, groups), np.arange(600)
    folds = splitter.folds(5, [seed])
    validation, calibration, excluded = splitter.holdout(True, True, rng)
    parts = [splitter.part(k, 3, np.random.default_rng(seed)) for k in range(3)]
    assert len(set(folds)) == min(n_groups, 5)
    for split in (
        splitter.split(folds == 0),
        (validation, calibration, np.delete(every, excluded)),
        parts,
    ):
        assert all(map(len, split)) and sorted(np.concatenate(split)) == [*every]
        assert sum(len(set(groups[rows])) for rows in split) == len(set(groups))


def test_training_keeps_the_groups_of_a_class_that_it_would_lack():
    y, groups = np.uint8([0, 0, 0, 0, 0, 1]), np.array([0, 0, 1, 1, 2, 2])
    training, held_out = Splitter(y, groups).split(groups > 0)
    assert (training.tolist(), held_out.tolist()) == ([0, 1, 4, 5], [2, 3])
    assert Splitter(y, groups).split(groups > 1)[1].tolist() == [*range(6)]
