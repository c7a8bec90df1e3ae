"""The `clprof` command. Each module whose name has no leading underscore is a verb."""
