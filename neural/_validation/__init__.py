"""Networks judged against exact answers."""
