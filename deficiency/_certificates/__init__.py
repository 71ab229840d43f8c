"""Every reported bound, in plain NumPy. Nothing here depends on a solver."""
