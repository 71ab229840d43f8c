"""The deficiency and information bottlenecks."""
