"""Join the summary of a run with the profiles of its checkpointed launches."""
