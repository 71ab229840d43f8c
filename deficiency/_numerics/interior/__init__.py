"""A compiled primal-dual interior-point method for one family of programs.

    minimise    Σⱼ πⱼ Σ_b (excess − counts · log fitted)[b, j]
    subject to  fitted = weights @ basis + excess − floor,    all three at least 0.

Each row b of `weights` is a *block*, and π is a prior on the columns j. The problems are:

- A fit by KL. `counts` is the target, and there is no floor or excess.
- A fit by total variation. `floor` is the target, `excess` is what the fit lacks of it, and there
  are no counts.
- On the input side and for the DB, a block is a row of the channel that is sought, so the weights
  sum to 1 within each block. The DB adds the rate, β I(block; column of weights).
- On the output side a block is a column of that channel, so the weights sum to 1 across the
  blocks. For the worst case, π is chosen by an *adversary*.

A part that a program lacks is an empty array, over which loops do nothing. Read `program` first,
for the data and the central path; then `newton` and `direction`, with their linear algebra in
`blocks` and `shared`; then `path` for one step, and `solve` for the loops. The method only
proposes: its callers' certificates decide what is proved.
"""
