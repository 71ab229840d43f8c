"""What two sources know about a target: alone, in common, and only together."""
