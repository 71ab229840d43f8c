"""Many deficiencies of one shape, in one call."""
