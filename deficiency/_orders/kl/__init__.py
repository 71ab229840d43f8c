"""The Kullback-Leibler deficiency."""
