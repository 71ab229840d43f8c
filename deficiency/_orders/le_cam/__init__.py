"""Le Cam's deficiency, and the Blackwell order that it measures."""
