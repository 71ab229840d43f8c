"""Encoders, decoders and backbones."""
