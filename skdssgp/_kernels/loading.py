"""Reads rows from the caller's array into tiles, preprocessing them on the way."""

import numpy as np

from .._model.operators import N_REGISTERS
from .compiler import entry, inner, vectorised
from .interpreter import execute
from .intrinsics import one_if, prefetch
from .lanes import WIDTH, clip, count_tiles, load, maximum, minimum, store, where
from .layout import (
    CATEGORY,
    FIRST_INPUT,
    MISSING,
    ROW,
    TARGET,
    WEIGHT,
    Array,
    FlatCells,
    Inputs,
    Labels,
)
from .operations import nonzero, squash

# The earlier features that may have fetched a feature's cache line.
_LOOK_BACK = 16


@vectorised
def read_feature(
    cells: FlatCells, features: Array, lookup: Array, k: int, first: int, count: int, out: Array
) -> None:
    """Put feature ``k`` of ``count`` rows in ``out``, in float64. Other lanes stay finite."""
    feature = features[k]
    rows = cells.row_offsets[first:]
    column = cells.column_offsets[k]
    # Over all features, this asks for the whole of the next tile's rows before they are needed.
    ahead = cells.row_offsets[first + count : first + count + WIDTH]
    is_new_line = True
    for earlier in cells.column_offsets[maximum(k - _LOOK_BACK, 0) : k]:
        is_new_line &= (column ^ earlier) >= 8
    for i in range(len(ahead) if is_new_line else 0):
        if len(cells.float32):
            prefetch(cells.float32, ahead[i] + column)
        else:
            prefetch(cells.float64, ahead[i] + column)
    if len(cells.float32):
        for i in range(count):
            out[i] = cells.float32[np.uint64(rows[i] + column)]
    else:
        for i in range(count):
            out[i] = cells.float64[np.uint64(rows[i] + column)]
    if feature.kind == CATEGORY:
        if len(cells.folds):
            folds = cells.folds[first:]
            stride = cells.strides[k]
            for i in range(count):
                out[i] += one_if(out[i] >= 0) * folds[i] * stride
        for i in range(count):
            code = out[i]
            if 0 <= code < feature.count:
                out[i] = lookup[np.uint64(feature.first + np.int64(code))]
            else:
                out[i] = feature.centre if code == code else feature.fill
        return
    x = load(out, 0)
    if feature.kind == MISSING:
        # The minimum of NaN and a number is that number.
        store(out, 0, where(x == x, feature.centre, minimum(x, feature.fill)))
    else:
        x = minimum(maximum(where(x == x, x, feature.fill), feature.low), feature.high)
        store(out, 0, x - feature.centre)
        if feature.scale != 1:
            store(out, 0, load(out, 0) / feature.scale)


@inner
def fill_reciprocal(memory: Array, at: int) -> None:
    """Store the protected reciprocal of a slot in the next one."""
    store(memory, at + WIDTH, 1.0 / nonzero(load(memory, at)))


@entry
def weigh_rows(labels: Labels, rows: Array, undo: bool, targets: Array, weights: Array) -> None:
    """Give rows targets of -1 and 1, and multiply their ``weights`` by their own.

    With ``undo``, the classes then get the shares of the weight that they have in the table.
    Without, a class that is oversampled and also has the greater weight would be favoured twice. So
    its weight is divided by the oversampling factor, or by the weights' ratio if that is less.
    """
    n_positive = positive = negative = 0.0
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        label = np.float64(labels.y[row])
        if len(labels.weights):
            weights[i] *= labels.weights[row]
        targets[i] = 2 * label - 1
        n_positive += label
        positive += weights[i] * label
        negative += weights[i] * (1 - label)
    odds = labels.totals[1] / labels.totals[0]
    factor = 1.0
    if undo and positive * negative > 0:
        factor = odds * negative / positive
    elif not undo:
        rarity = labels.counts[0] / labels.counts[1]
        oversampling = (n_positive + 0.5) / (len(rows) - n_positive + 0.5) * rarity
        ratio = odds * rarity
        factor /= clip(1.0, minimum(ratio, oversampling), maximum(ratio, oversampling))
    per_mean = len(rows) / maximum(1e-300, positive * factor + negative)
    for i in range(len(rows)):
        weights[i] *= per_mean * (factor if targets[i] > 0 else 1.0)


@inner
def load_rows(
    memory: Array,
    tile: int,
    stride: int,
    first: int,
    end: int,
    cells: FlatCells,
    inputs: Inputs,
    rows: Array,
    targets: Array,
    weights: Array,
) -> None:
    """Load the rows from ``first`` to ``end`` into the tiles from offset ``tile`` on.

    The inputs are the features, then the outputs of the layers. Lanes past the end get
    target and weight zero.
    """
    features, lookup, layers, layer_starts, squashes, scratch = inputs
    while first < end:
        count = minimum(WIDTH, end - first)
        for slot in ROW, TARGET, WEIGHT:
            store(memory, tile + slot, 0.0)
        for i in range(count):
            memory[np.uint64(tile + ROW + i)] = rows[np.uint64(first + i)]
            memory[np.uint64(tile + TARGET + i)] = targets[np.uint64(first + i)]
            memory[np.uint64(tile + WEIGHT + i)] = weights[np.uint64(first + i)]
        for k in range(len(features) + len(layers)):
            at = tile + (FIRST_INPUT + 2 * k) * WIDTH
            if k < len(features):
                read_feature(cells, features, lookup, k, first, count, scratch)
                store(memory, at, load(scratch, 0))
            else:
                p = k - len(features)
                execute(memory, tile, layers[p], layer_starts[p], N_REGISTERS)
                store(memory, at, squash(load(memory, 0), 7) if squashes else load(memory, 0))
            fill_reciprocal(memory, at)
        first += count
        tile += stride


@entry
def load_blocks(
    memory: Array,
    tile: int,
    stride: int,
    sizes: Array,
    cells: FlatCells,
    inputs: Inputs,
    rows: Array,
    targets: Array,
    weights: Array,
) -> None:
    """Load blocks of the given sizes from offset ``tile`` on, each starting a new tile."""
    first = 0
    for b in range(len(sizes)):
        end = first + sizes[b]
        load_rows(memory, tile, stride, first, end, cells, inputs, rows, targets, weights)
        first = end
        tile += count_tiles(sizes[b]) * stride


@entry
def load_features(
    cells: FlatCells, features: Array, lookup: Array, out: Array, scratch: Array
) -> None:
    """Fill a row of ``out`` with each feature. The rows must fill whole tiles."""
    for first in range(0, out.shape[1], WIDTH):
        for k in range(len(features)):
            read_feature(cells, features, lookup, k, first, WIDTH, scratch)
            store(out[k], first, load(scratch, 0))
