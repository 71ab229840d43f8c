"""The less-noisy and more-capable orders, which are searches over priors."""
