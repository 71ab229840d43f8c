"""The deterministic IB, whose codes are partitions of X."""
