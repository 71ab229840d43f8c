"""Comparisons of two channels: a folder for each problem, above what they share."""
