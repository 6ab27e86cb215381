"""Several processes under torchrun, each with its own copy of the module."""
