"""The module that runs the assembler."""
