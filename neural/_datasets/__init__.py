"""Image benchmarks, and the user's own data files."""
