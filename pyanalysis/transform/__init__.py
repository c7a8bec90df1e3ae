"""Changes that may make a kernel faster, found in its syntax tree. Whether they do is for `tuning` to see."""
