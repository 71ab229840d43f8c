"""The bottlenecks: a folder for each problem, above what they share."""
