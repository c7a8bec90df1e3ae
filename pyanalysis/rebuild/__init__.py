"""Build a checkpoint's program again, as recorded or with an edit."""
