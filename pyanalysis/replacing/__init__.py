"""`--replace`: reads folders of tuned or edited kernels, and leaves the layer a plan in the trace."""
