"""What every problem uses: checks, labels, information measures and the bracket."""
