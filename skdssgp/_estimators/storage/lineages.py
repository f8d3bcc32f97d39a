"""The warm starts of fits before format version 8, as one lineage of terms."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..._model.operators import N_REGISTERS
from .values import StoredValue

# A stored instruction: opcode, target, source and constant.
Code = list[list[Any]]


def _code(program: StoredValue) -> Code:
    instructions = (instruction.items(4, 4) for instruction in program.items())
    return [
        [op.content, target.content, source.integer(0, 2**31), constant.content]
        for op, target, source, constant in instructions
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
    places: dict[str, int] = {}
    features: list[Any] = []
    terms: dict[str, Code] = {}
    for lineage in lineages:
        sources = [*range(N_REGISTERS)]
        for feature in lineage["features"].items():
            if (key := json.dumps(feature.content)) not in places:
                places[key] = len(features)
                features.append(feature.content)
            sources.append(N_REGISTERS + places[key])
        programs = [*map(_code, lineage["programs"].items())]
        if hold_sums:
            programs = [term for program in programs for term in _terms_within(program)]
        for code in programs:
            # A term that read an earlier layer of a cascade cannot stand alone.
            if N_REGISTERS <= max((i[2] for i in code), default=0) < len(sources):
                moved = [[op, target, sources[source], c] for op, target, source, c in code]
                terms[json.dumps(moved)] = moved
    return {"class_index": 0, "features": features, "programs": [*terms.values()], "chain": None}
