"""Local search for a bottleneck with few codes, which is not a convex problem."""

import numpy as np

from deficiency._certificates.bottleneck import Source, achieved
from deficiency._information import normalised, row_dot, safe_log
from deficiency._solvers.db_newton import encode_rows, floored
from deficiency._types import Array, Method

_RESTARTS = 12
_TRIAL_STEPS, _FINAL_STEPS = 40, 3000
# Entries updated in all, which shortens the search on a large problem.
_MOST_WORK = 2e8

Codec = tuple[Array, Array]


def posterior_decoder(source: Source, encoder: Array) -> Array:
    """P(y given z), the best decoder for the IB; a code that is never used predicts P(y)."""
    joint = encoder.T @ (source.channel * source.prior[:, None])
    joint[joint.sum(axis=1) == 0] = source.prior @ source.channel
    return normalised(joint)


def _ib_step(source: Source, beta: float, encoder: Array, decoder: Array) -> Codec:
    """Blahut and Arimoto's update."""
    scores = safe_log(source.prior @ encoder) + source.channel @ safe_log(decoder).T / beta
    encoder = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)))
    return encoder, posterior_decoder(source, encoder)


def _db_step(source: Source, beta: float, encoder: Array, decoder: Array) -> Codec:
    """EM: with Z's posterior fixed, the encoder's problem is a DB with the identity decoder."""
    prior, ratios = floored(source.prior, beta), source.channel / (encoder @ decoder)
    posterior = floored(encoder * (ratios @ decoder.T), beta)
    decoder = normalised(floored(normalised(decoder * ((encoder.T * prior) @ ratios) + 1e-300), 1))
    a = np.empty(posterior.shape)
    encode_rows(posterior, prior, beta, prior @ encoder, a, np.full(len(a), np.nan))
    return normalised(posterior / a), decoder


def _start(source: Source, n_codes: int, random: np.random.Generator) -> Codec:
    """Decoder rows near rows of the channel, spread out as in k-means++."""
    channel, mean = source.channel, source.prior @ source.channel
    chosen, distances = [], np.ones(len(channel))
    for _ in range(n_codes):
        row = channel[random.choice(len(channel), p=normalised(source.prior * distances))]
        chosen.append(0.9 * row + 0.1 * mean + 1e-12 * random.random(len(mean)))
        distances = np.minimum(distances, row_dot(channel - row, channel - row) + 1e-12)
    return np.full((len(channel), n_codes), 1 / n_codes), normalised(np.array(chosen))


def solve(source: Source, method: Method, beta: float, n_codes: int, seed: int) -> Codec:
    """The best of several restarts, run on to convergence."""
    update = _db_step if method == "db" else _ib_step
    beta = min(max(beta, 1e-10), 1e8)
    affordable = int(_MOST_WORK / (len(source.channel) * (n_codes + source.channel.shape[1])))

    def descend(codec: Codec, steps: int) -> tuple[float, Codec]:
        value = np.inf
        for _ in range(max(1, steps // 10)):
            for _ in range(10):
                codec = update(source, beta, *codec)
            rate, deficiency = achieved(source, *codec, method)
            value, before = deficiency + beta * rate, value
            if before - value < 1e-12:
                break
        return value, codec

    random = np.random.default_rng(seed)
    steps = min(_TRIAL_STEPS, affordable // _RESTARTS)
    trials = (descend(_start(source, n_codes, random), steps) for _ in range(_RESTARTS))
    return descend(min(trials, key=lambda trial: trial[0])[1], min(_FINAL_STEPS, affordable))[1]
