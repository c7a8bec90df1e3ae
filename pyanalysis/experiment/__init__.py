"""Try variants of one launch beside the original."""
