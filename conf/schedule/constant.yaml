# The rate stays as it is.
name: constant
