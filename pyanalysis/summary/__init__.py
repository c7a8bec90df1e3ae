"""The whole run's figures, from the log alone."""
