"""Measure a model after each epoch, and keep the best epoch's weights for `patience`."""

from dataclasses import replace

from torch import Tensor

from neural._core.runtime import mixed_precision
from neural._data.batches import Batches
from neural._measures.evaluation import measure
from neural._measures.rates import mean_code
from neural._models.bottleneck import Bottleneck
from neural._training.average import float_tensors
from neural._training.history import History
from neural._training.settings import Settings

_MONITORED = 5000


class Monitor:
    """One model's progress. Unless it `measures`, its history has the losses alone."""

    def __init__(
        self,
        model: Bottleneck,
        batches: Batches,
        held_out: Batches | None,
        settings: Settings,
        *,
        measures: bool = True,
    ) -> None:
        self.model, self.batches, self.held_out = model, batches, held_out
        self.settings, self.history = settings, History()
        self.best: list[Tensor] = []
        self.measures, self.diverged = measures, False

    def record(self, loss: float) -> None:
        """Add an epoch to the history, given its mean training loss."""
        past, how = self.history, (self.settings.eval_samples, self.settings.seed)
        if not self.measures:
            self.history = History((*past.loss, loss))
            return
        self.model.mean_code = mean_code(self.model, self.batches, _MONITORED)
        with mixed_precision(self.model, self.settings.precision)():
            train = measure(self.model, self.batches, *how, most=_MONITORED)
            unseen = () if self.held_out is None else (measure(self.model, self.held_out, *how),)
        entries = (*past.loss, loss), (*past.train, train), past.held_out + unseen
        self.history = History(*entries, best_epoch=past.best_epoch)
        if self.settings.patience:
            self._keep_if_best(self.settings.patience)

    def _keep_if_best(self, patience: int) -> None:
        # Every epoch is scored with the last epoch's β, so that they can be compared.
        beta = self.settings.beta_at(self.settings.epochs - 1)
        scores = [entry.log_loss + beta * entry.rate for entry in self.history.held_out]
        best = self.history.best_epoch
        if best is None or scores[-1] < scores[best - 1]:
            best, self.best = len(scores), [value.clone() for value in float_tensors(self.model)]
        stopped = len(scores) - best >= patience
        self.history = replace(self.history, best_epoch=best, stopped=stopped)

    def conclude(self) -> None:
        """Leave with the model what it was trained for, and its mean code."""
        self.model.trained_for = self.settings.trained_for(
            self.batches.first_two().labels is not None
        )
        self.model.mean_code = mean_code(self.model, self.batches)

    @property
    def finished(self) -> bool:
        return self.diverged or self.history.stopped or len(self.history) == self.settings.epochs
