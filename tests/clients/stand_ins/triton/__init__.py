"""Stands in for conda-forge's Triton, which has no `bin` folder in its back end."""
