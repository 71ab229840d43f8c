"""The bottleneck whose decoder averages M samples of the code."""
