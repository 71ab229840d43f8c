"""A value that M samples are known to attain. No solver gives their optimum for 1 < M < ∞."""

import numpy as np
import torch

import deficiency as dfc
from neural._losses import expected_log_mean
from neural._models.codes import pooled_rate
from neural.tasks import Task

_STEPS = 150


def _descended(
    task: Task, start: dfc.BottleneckPoint, n_samples: int, fixed_decoder: bool
) -> tuple[np.ndarray, np.ndarray]:
    """An encoder and decoder from L-BFGS on the exact M-sample objective, started near `start`."""
    prior, channel = torch.tensor(task.prior), torch.tensor(task.channel)
    table = torch.tensor(np.asarray(start.decoder))
    encoder = (torch.tensor(np.asarray(start.encoder)) + 0.01).log().requires_grad_()
    decoder = (table + 0.01).log().requires_grad_()
    optimiser = torch.optim.LBFGS(
        [encoder, decoder], max_iter=_STEPS, line_search_fn="strong_wolfe"
    )

    def predictions() -> torch.Tensor:
        return table if fixed_decoder else decoder.softmax(1)

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        codes, logs = encoder.log_softmax(1), predictions().clamp(min=1e-30).log()
        fits = expected_log_mean(codes.T[:, :, None], logs[:, None], n_samples)
        loss = prior @ (start.beta * pooled_rate(codes, prior) - (channel * fits).sum(1))
        loss.backward()
        return loss

    optimiser.step(objective)
    return encoder.detach().softmax(1).numpy(), predictions().detach().numpy()


def attainable(
    task: Task, exact: dfc.BottleneckPoint, n_samples: int | None, fixed_decoder: bool
) -> float:
    """The exact value at M = 1 or ∞; between them, the best descent from those two optima."""
    if n_samples is None or exact.method == "ib":
        return exact.value
    channel, prior, beta = task.channel, task.prior, exact.beta
    starts = [exact]
    if not fixed_decoder:
        starts.append(dfc.information_bottleneck(channel, prior, beta=beta, tol=1e-4))
    return min(
        dfc.bottleneck_objective(channel, prior, *codec, beta=beta, n_samples=n_samples)
        for codec in (_descended(task, start, n_samples, fixed_decoder) for start in starts)
    )
