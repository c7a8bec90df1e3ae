"""What the pass of each section costs."""
