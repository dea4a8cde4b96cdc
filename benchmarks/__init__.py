"""Times the toolkit beside its peers: `make benchmark`, or `make benchmark ARGS=C4.5`."""
