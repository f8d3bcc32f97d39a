"""Early stopping: which of a growing model's rounds is best on held-out rows, and when to end."""

from typing import Generic, TypeVar

from .._utils.floats import TINY
from .._utils.typing import Floats, Floats32
from .rows import Rows

Model = TypeVar("Model")

# A round is progress if it lowers the loss by this share of that loss, or of the gain so far if
# that is less, so that weak signals are followed too.
_MIN_PROGRESS = 0.005
# The share of a constant's loss under which a classifier has little to gain from more rows.
SOLVED = 0.02


class EarlyStopping(Generic[Model]):
    """Follows a model's loss on held-out ``rows``, and keeps the ``best`` model that it is shown.

    A later model becomes the best if its loss is at most ``margin`` standard errors above the
    least. A model that will be averaged with others may go a little too far, and has a positive
    margin. One that stands alone has a negative margin, and must clearly win.
    ``doubling_has_paid`` is false from a call of `double_search` until the next progress.
    """

    best: Model

    def __init__(self, rows: Rows, baseline: Floats, margin: float, patience: int) -> None:
        self.rows = rows
        self._margin = margin
        self._patience = patience
        constant = rows.shifted(baseline)
        self._baseline = rows.total(rows.losses(constant))
        # The loss of the last round that was progress.
        self._mark = self._baseline
        self._set_least(self._baseline, constant)
        self._losses_to_beat: Floats32 | None = None
        self._n_rounds = self._last_progress = 0
        self._min_progress = _MIN_PROGRESS
        self.doubling_has_paid = True

    def update(self, model: Model, scores: Floats32) -> float:
        """Count a round, whose model has these scores on the rows. Return its mean loss."""
        rows = self.rows
        losses = rows.losses(scores)
        loss = rows.total(losses)
        self._n_rounds += 1
        if self._losses_to_beat is None:
            self.best = model
            self._losses_to_beat = losses
        rises = losses - self._losses_to_beat
        rise = rows.total(rises)
        allowed = self._margin * rows.standard_error(rises)
        if self._margin > 0:
            # However steady a difference is, less than a unit of log-likelihood is no evidence.
            allowed += self.dispersion
        if rise <= allowed:
            self.best = model
            if rise < 0:
                self._losses_to_beat = losses
        needed = self._min_progress * min(self._mark, self._baseline - self._mark)
        if loss < self._mark - max(needed, rows.loss.resolution * self._baseline):
            self._mark = loss
            self._last_progress = self._n_rounds
            self.doubling_has_paid = True
        if loss < self.least_loss:
            self._set_least(loss, scores)
        return loss / rows.total_weight

    def _set_least(self, loss: float, scores: Floats32) -> None:
        """Keep the least loss so far, and its model's `Rows.dispersion`, which rounding bounds."""
        floor = self.rows.loss.resolution * self._baseline / self.rows.total_weight
        self.least_loss = loss
        self.dispersion = max(self.rows.dispersion(scores), floor, TINY)

    def forget_best(self) -> None:
        """Let the next model be the best, whatever its loss."""
        self._losses_to_beat = None

    def double_search(self) -> None:
        """Note that the search has doubled: restart the patience, and ask for half the progress."""
        self._min_progress /= 2
        self.doubling_has_paid = False
        self.postpone()

    def postpone(self) -> None:
        """Count the patience from this round."""
        self._last_progress = self._n_rounds

    @property
    def mean_loss(self) -> float:
        """The least loss, as a mean over the rows."""
        return self.least_loss / self.rows.total_weight

    @property
    def constant_loss(self) -> float:
        """The mean loss of the model that has no terms."""
        return self._baseline / self.rows.total_weight

    @property
    def has_stalled(self) -> bool:
        """Whether too many rounds have passed without progress.

        A long run is given longer, unless its rounds have become dearer by `double_search`.
        """
        patience = self._patience
        if self._min_progress == _MIN_PROGRESS:
            patience = max(patience, self._last_progress // 4)
        return self._n_rounds - self._last_progress >= patience

    @property
    def unexplained(self) -> float:
        """The least loss, as a share of the constant model's."""
        return self.least_loss / self._baseline if self._baseline > 0 else 0.0
