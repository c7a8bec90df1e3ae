"""One model of a trace's figures, and a renderer for each format."""
