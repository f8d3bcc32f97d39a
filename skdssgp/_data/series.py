"""Reading the cells of a frame's column."""

from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np

from .._model.features import Kind
from .cells import Cells, Distinct, Numbers, from_array


def series_cells(series: Any, exact: bool) -> Cells:
    """Return the cells of a narwhals series or an array. With ``exact`` they are `Distinct`."""
    if not isinstance(series, nw.Series):
        return from_array(series, exact)
    dtype = series.dtype
    # Casting a decimal to a float does not give the nearest one in every library.
    if dtype == nw.Boolean or (dtype.is_numeric() and dtype not in (nw.Decimal, nw.Int128)):
        return _exact_numbers(series) if exact else _floats(series)
    if dtype in (nw.Datetime, nw.Date, nw.Duration) and not exact:
        is_zoned = getattr(dtype, "time_zone", None)
        naive = series
        if is_zoned:
            naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        array = naive.to_numpy()
        if array.dtype.kind in "mM":
            cells: Any = from_array(array, exact)
            return cells._replace(kind=Kind.ZONED) if is_zoned else cells
    is_text = dtype in (nw.Categorical, nw.Enum, nw.String) and len(series)
    if is_text and (not series.implementation.is_pyarrow() or can_recode(series.to_native())):
        return _dictionary_encoded(series)
    return from_array(np.fromiter(series.to_list(), object, len(series)), exact)


def distinct_cells(series: Any) -> Distinct:
    """Return the cells of a narwhals series or an array, with no value rounded to a float."""
    return cast(Distinct, series_cells(series, exact=True))


def _floats(series: Any) -> Numbers:
    """Return a series of numbers or booleans as float64."""
    kind = Kind.BOOLEAN if series.dtype == nw.Boolean else Kind.NUMBER
    # Arrow refuses to cast the integers that a float would round, and floats need no cast.
    if series.dtype not in (nw.Int64, nw.UInt64, nw.Float32, nw.Float64):
        series = series.cast(nw.Float64)
    return Numbers(np.asarray(series.to_numpy(), np.float64), kind)


def _exact_numbers(series: Any) -> Distinct:
    """Return a series of numbers or booleans as distinct values of its own type."""
    if not series.null_count():
        return distinct_cells(series.to_numpy())
    # With missing cells, the libraries would give integers as floats.
    present = distinct_cells(series.drop_nulls().to_numpy())
    codes = np.full(len(series), -1)
    codes[~series.is_null().to_numpy()] = present.codes
    return Distinct(codes, present.values)


def ordered_categories(series: Any) -> list[Any]:
    """Return the categories of an ordered dtype from the lowest up; none for any other dtype."""
    if series.dtype == nw.Enum:
        return list(series.dtype.categories)
    native = series.to_native()
    if series.implementation.is_pyarrow() and getattr(native.type, "ordered", False):
        return native.combine_chunks().dictionary.to_pylist()
    return []


def _dictionary_encoded(series: Any) -> Distinct:
    """Return text or categories as their library encodes them, many times faster than a dict."""
    native = series.to_native()
    if series.implementation.is_polars():
        text = native.cast(str)
        values = text.drop_nulls().unique(maintain_order=True)
        codes = text.cast(nw.get_native_namespace(series).Enum(values)).to_physical()
        return Distinct.of(codes.cast(int).fill_null(-1).to_numpy(), values.to_list())
    if series.implementation.is_pyarrow():
        coded = recoded(native).combine_chunks()
        codes = coded.indices.fill_null(-1).to_numpy().astype(np.intp)
        return Distinct.of(codes, coded.dictionary.to_pylist())
    codes, values = native.factorize()
    return Distinct.of(codes, values.tolist())


def can_recode(column: Any) -> bool:
    """Return whether Arrow can hash a column's values, which it cannot if they are intervals."""
    values = getattr(column.type, "value_type", column.type)
    return not getattr(values, "storage_type", values).num_fields


def recoded(column: Any) -> Any:
    """Return an Arrow column with one dictionary, of only the values that it has."""
    return column.cast(getattr(column.type, "value_type", column.type)).dictionary_encode()
