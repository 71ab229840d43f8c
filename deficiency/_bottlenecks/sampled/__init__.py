"""The bottleneck of M samples, which lies between the IB (M = 1) and the DB (M = ∞)."""
