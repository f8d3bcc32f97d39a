"""Run the Python blocks of each given page, in order and in a scratch folder."""

import contextlib
import io
import re
import sys
import tempfile
import textwrap
from pathlib import Path

BLOCKS = {
    ".md": re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL),
    ".rst": re.compile(r"^\.\. code-block:: python\n((?:\n|   .*\n)+)", re.MULTILINE),
}

if __name__ == "__main__":
    for page in map(Path, sys.argv[1:]):
        blocks, names = BLOCKS[page.suffix].findall(page.read_text()), {"__name__": "__main__"}
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            for block in blocks:
                exec(compile(textwrap.dedent(block), str(page), "exec"), names)
        print(f"{page}: {len(blocks)} blocks")
