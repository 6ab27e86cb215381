# The rate falls in a straight line to zero.
name: linear
