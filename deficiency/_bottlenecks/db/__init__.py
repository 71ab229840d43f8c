"""The deficiency bottleneck."""
