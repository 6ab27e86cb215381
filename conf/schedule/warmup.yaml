# The rate rises from zero over the first tenth of the run, and then falls in a straight line.
name: warmup
warmup: 0.1
