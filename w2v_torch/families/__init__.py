"""A family is the models that share their keys, their data, their task and their scores.

Its package holds a `ModelKeys`, which imports nothing slow, and is named by its models' files in
`conf/model/`. Nothing outside this package asks what kind a model is.
"""
