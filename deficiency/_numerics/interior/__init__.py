"""A compiled primal-dual interior-point method for one family of programs.

    minimise    Σⱼ πⱼ Σ_b (excess − counts · log fitted)[b, j]
    subject to  fitted = weights @ basis + excess − floor,    all three at least 0.

Each row b of `weights` is a block. A fit by KL has counts and no excess, and a fit by total
variation has a floor and an excess. The weights sum to 1 within each block, or across the blocks.
Across blocks the prior π may be an adversary's choice, and within them a rate may be added.

A part that a program lacks is an empty array, over which loops do nothing. `program` has the data,
`blocks` and `shared` the linear algebra, `newton` one direction, `path` one step, and `solve` the
loops. The method only proposes: its callers' certificates decide what is proved.
"""
