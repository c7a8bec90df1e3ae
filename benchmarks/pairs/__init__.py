"""Faulty programs with their fixed twins, to see whether the first finding names the fault."""
