"""Run checkpointed launches again, in a process of their own, and check them against the application."""
