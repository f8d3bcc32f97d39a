"""A fitted estimator as a formula to read, or as code that runs without this package.

Every export includes the scaling, categories, missing values and calibration.
"""

from ._c import to_c
from ._html import to_html
from ._latex import to_latex
from ._onnx import to_onnx
from ._python import to_python
from ._sql import to_sql
from ._sympy import to_sympy
from ._text import to_text

__all__ = ["to_c", "to_html", "to_latex", "to_onnx", "to_python", "to_sql", "to_sympy", "to_text"]
