"""Search for a counterexample to a claim about distributions and channels."""
