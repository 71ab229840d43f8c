"""The certified IB curve beside embo 1.1.0's uncertified one, at the same 50 betas."""

import math

import embo
import numpy as np
from timing import channel, duration, heading, is_quick, row, timed

import deficiency as dfc


def embo_curve(table: np.ndarray, points: int, largest: float) -> tuple[np.ndarray, ...]:
    """(rate, sufficiency) in nats and β in our convention, for the points that embo keeps."""
    solver = embo.InformationBottleneck(pxy=table / len(table), numbeta=points, maxbeta=largest)
    rates, sufficiencies, _, betas = map(np.atleast_1d, solver.get_bottleneck())
    return rates * math.log(2), sufficiencies * math.log(2), math.log(2) / betas


def main(quick: bool) -> None:
    heading(
        "Channel",
        "embo's maxbeta",
        "Ours",
        "embo",
        "Speed-up",
        "Closed",
        "Largest gap",
        "embo's objective less ours",
    )
    points = 4 if quick else 50
    for shape in [(4, 3)] if quick else [(8, 3), (32, 4), (256, 10)]:
        # embo's default, 5, stays near rate 0; 50 reaches most of the curve.
        for largest in (5, 50):
            table, betas = channel(*shape), math.log(2) / np.linspace(0.01, largest, points)
            theirs, (rates, sufficiencies, kept) = timed(embo_curve, table, points, largest)
            ours, curve = timed(dfc.ib_curve, table, betas=betas)
            values = np.array([curve[np.abs(betas - beta).argmin()].value for beta in kept])
            margins = curve.information - sufficiencies + kept * rates - values
            row(
                *(
                    "×".join(map(str, shape)),
                    largest,
                    duration(ours),
                    duration(theirs),
                    f"{theirs / ours:.1f}×",
                ),
                *(
                    f"{sum(p.converged for p in curve)}/{points}",
                    f"{max(p.gap for p in curve):.0e}",
                ),
                f"{margins.min():.0e} to {margins.max():.0e}",
            )


def partitions(quick: bool) -> None:
    heading("Partitions of", "Ours", "embo", "Closed", "embo's objective less ours")
    for shape in [(4, 3)] if quick else [(12, 4), (200, 2)]:
        table = channel(*shape)

        def theirs(table=table):
            options = {"alpha": 0, "numbeta": 20, "maxbeta": 50}
            return embo.InformationBottleneck(pxy=table / len(table), **options).get_bottleneck()

        their_time, (_, kept, entropies, betas) = timed(theirs)
        betas = math.log(2) / betas
        our_time, curve = timed(
            dfc.deterministic_curve, table, betas=math.log(2) / np.linspace(0.01, 50, 20)
        )
        best = np.array([curve[np.abs(curve.beta - beta).argmin()].value for beta in betas])
        margins = curve.information + math.log(2) * (betas * entropies - kept) - best
        times, closed = (duration(our_time), duration(their_time)), sum(p.converged for p in curve)
        row(
            "×".join(map(str, shape)),
            *times,
            f"{closed}/20",
            f"{margins.min():.0e} to {margins.max():.0e}",
        )


if __name__ == "__main__":
    quick = is_quick(__doc__)
    main(quick)
    partitions(quick)
