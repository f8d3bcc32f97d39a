"""Merging the warm starts of a fit from before format version 8 into one list of terms.

The stored format calls a warm start a lineage.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..._model.operators import N_REGISTERS
from .values import StoredValue

# A stored instruction: opcode, target, source and constant.
Code = list[list[Any]]


def _code(program: StoredValue) -> Code:
    return [
        [op.content, target.content, source.integer(0, 2**31), constant.content]
        for op, target, source, constant in program.rows(4)
    ]


def _terms_within(program: Code) -> Iterator[Code]:
    """Yield the evolved terms of a program that holds a whole sum, as before format version 7.

    Each was run on register 1, and then added to register 0.
    """
    term: Code = []
    for op, target, source, constant in program:
        if target:
            term.append([op, 0, source if source >= N_REGISTERS else 0, constant])
        elif op == "add_scaled" and source == 1:
            # A register starts at zero, so it need not be cleared.
            yield term[1:] if term[:1] == [["load", 0, 0, 0]] else term
            term = []


def lineage_of_terms(lineages: Sequence[StoredValue], hold_sums: bool) -> dict[str, Any]:
    """Return one lineage with the terms of all, each on the features that it read before.

    Their programs are terms, unless they ``hold_sums``.
    """
    # Features and terms are keyed by their JSON text, so that each is kept once.
    places: dict[str, int] = {}
    features: list[Any] = []
    terms: dict[str, Code] = {}
    for lineage in lineages:
        new_sources = list(range(N_REGISTERS))
        for feature in lineage["features"].items():
            key = json.dumps(feature.content)
            if key not in places:
                places[key] = len(features)
                features.append(feature.content)
            new_sources.append(N_REGISTERS + places[key])
        programs = [_code(program) for program in lineage["programs"].items()]
        if hold_sums:
            programs = [term for program in programs for term in _terms_within(program)]
        for code in programs:
            last_source = max((source for _, _, source, _ in code), default=0)
            # A term that read an earlier layer of a cascade cannot stand alone.
            if N_REGISTERS <= last_source < len(new_sources):
                moved = [
                    [op, target, new_sources[source], constant]
                    for op, target, source, constant in code
                ]
                terms[json.dumps(moved)] = moved
    return {"class_index": 0, "features": features, "programs": list(terms.values()), "chain": None}
