"""Stands in for JAX's CUDA plug-in, which JAX imports as it starts its back ends."""
