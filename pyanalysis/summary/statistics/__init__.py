"""Statistics over durations, in bounded memory."""
