"""One folder for each subject of a kernel's profile."""
