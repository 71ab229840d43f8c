"""Judge a user's loss function by its gradient."""
