"""One module for each topic. The package imports them all."""
