"""The capacity of a channel."""
