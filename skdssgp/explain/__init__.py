"""Why a boosted model scores a row as it does: by column, as reasons, and as a scorecard."""

from ._contributions import Contributions, contributions, reasons
from ._scorecard import scorecard

__all__ = ["Contributions", "contributions", "reasons", "scorecard"]
