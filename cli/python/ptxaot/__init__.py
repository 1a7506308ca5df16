"""The package of the `ptxaot` command, and its plug-in for pytest."""
