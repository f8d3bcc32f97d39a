"""Random texts in the language of terms."""

from hypothesis import strategies as st

NUMBERS = st.sampled_from(["0.3", "1.7", "2.1", "3.3", "5.9"])
FORMS = [
    *(f"({{0}} {sign} {{1}})" for sign in "+-*/"),
    *(f"({{0}} {sign} {{2}})" for sign in (">", "<=", ">=", "<", "*", "-")),
    *(f"{name}({{0}})" for name in ("abs", "log", "sqrt")),
    "max({0} - {2}, 0)",
    "max({2} - {0}, 0)",
    "min({0}, {1})",
    "({2} / {0})",
]


def formulas(leaves):
    def longer(shorter):
        return st.builds(str.format, st.sampled_from(FORMS), shorter, shorter, NUMBERS)

    first = st.sampled_from(leaves)
    second = longer(first)
    return longer(first | second | longer(second))
