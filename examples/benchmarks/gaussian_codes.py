"""A Gaussian encoder against the closed form, and the rate's slack that a mixture removes."""

from timing import heading, is_quick, row

import neural


def main(quick: bool) -> None:
    steps = 20 if quick else 3000
    heading("Correlations 0.9, 0.6, 0.3: β", "Closed form", "Network", "Excess")
    for beta in (0.02, 0.2, 0.5, 0.9)[: 1 if quick else None]:
        found = neural.validate(neural.tasks.gaussian(), beta=beta, steps=steps)
        row(
            beta,
            f"{found.exact.value:.5f}",
            f"{found.value:.5f}",
            f"{found.excess / found.exact.value:.3%}",
        )
    heading(
        "Task, at β = 0.05",
        "Marginal",
        "Rate less I(X;Z)",
        "Above the optimum",
        "Above the best known",
    )
    for name in ("hair_eye", "deterministic")[: 1 if quick else None]:
        for components in (None, 8):
            options = {"encoder": "gaussian", "n_samples": 1, "components": components}
            found = neural.validate(
                getattr(neural.tasks, name)(), beta=0.05, steps=steps, **options
            )
            figures = found.rate - found.true_rate, found.excess, found.value - found.reference
            row(name, "mixture of 8" if components else "N(0, I)", *(f"{f:.4f}" for f in figures))


if __name__ == "__main__":
    main(is_quick(__doc__))
