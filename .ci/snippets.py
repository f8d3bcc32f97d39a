"""Run the examples of the given pages, and check the output that the pages show.

A page's Python blocks run in order, in a scratch folder. A text block that directly follows a
Python block is its output, and a Python block without one must print nothing.
"""

import argparse
import contextlib
import io
import math
import re
import sys
import tempfile
import textwrap
from pathlib import Path

EXAMPLE = {
    ".md": re.compile(
        r"^```python\n(?P<code>(?s:.*?))^```\n"
        r"(?:\n```text\n(?P<output>(?s:.*?))^```\n)?",
        re.MULTILINE,
    ),
    ".rst": re.compile(
        r"^\.\. code-block:: python\n\n(?P<code>(?:\n*   .*\n)+)"
        r"(?:\n\.\. code-block:: text\n\n(?P<output>(?:\n*   .*\n)+))?",
        re.MULTILINE,
    ),
}
INDENT = {".md": "", ".rst": "   "}

# The digits in a name such as term_1 belong to the name, and must match exactly.
TOKEN = re.compile(r"(?P<number>-?\d+\.?\d*(?:e[-+]?\d+)?)|(?P<word>\w+|\S)")

# Processors round differently, so the search may end with slightly different weights.
RELATIVE_TOLERANCE = 0.05
ABSOLUTE_TOLERANCE = 0.015


def tokens_agree(shown: re.Match, printed: re.Match) -> bool:
    if shown["number"] and printed["number"]:
        return math.isclose(
            float(shown["number"]),
            float(printed["number"]),
            rel_tol=RELATIVE_TOLERANCE,
            abs_tol=ABSOLUTE_TOLERANCE,
        )
    return shown[0] == printed[0]


def outputs_agree(shown: str, printed: str) -> bool:
    """Return whether two outputs have the same words, and nearly the same numbers."""
    shown_tokens = list(TOKEN.finditer(shown))
    printed_tokens = list(TOKEN.finditer(printed))
    if len(shown_tokens) != len(printed_tokens):
        return False
    return all(map(tokens_agree, shown_tokens, printed_tokens))


def run_examples(page: Path, examples: list[re.Match]) -> list[str]:
    """Run a page's examples in one namespace, and return what each of them prints."""
    namespace = {"__name__": "__main__"}
    outputs = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for example in examples:
            code = compile(textwrap.dedent(example["code"]), str(page), "exec")
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, namespace)
            outputs.append(printed.getvalue())
    return outputs


def check_page(page: Path, update: bool) -> bool:
    """Return whether a page shows the right outputs. With `update`, replace the wrong ones."""
    text = page.read_text()
    examples = list(EXAMPLE[page.suffix].finditer(text))
    outputs = run_examples(page, examples)
    print(f"{page}: {len(examples)} examples")

    is_right = True
    # Going backwards keeps the positions of the remaining examples valid when the text changes.
    for example, printed in reversed(list(zip(examples, outputs, strict=True))):
        shown = example["output"] or ""
        if outputs_agree(shown, printed):
            continue
        if update and shown:
            trimmed = re.sub(r" +$", "", printed.rstrip(), flags=re.MULTILINE)
            block = textwrap.indent(trimmed + "\n", INDENT[page.suffix])
            text = text[: example.start("output")] + block + text[example.end("output") :]
            page.write_text(text)
        else:
            line = text.count("\n", 0, example.start()) + 1
            print(f"{page}:{line}: the page shows\n{shown}\nbut the example prints\n{printed}")
            is_right = False
    return is_right


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--update", action="store_true", help="replace the outputs that are wrong")
    arguments = parser.parse_args()
    results = [check_page(page, arguments.update) for page in arguments.pages]
    if not all(results):
        sys.exit("Some pages show output that their examples do not print.")
