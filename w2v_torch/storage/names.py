"""The files of a run folder. The command line needs their names before it can wait for NumPy."""

CONFIG_NAME = "config.yaml"
FILE_NAME = "model.safetensors"
