"""The trainer of weighted sums of terms.

It grows a small ensemble, each member with its own validation rows, averages the members, and
prunes their mean to a model that can be read. Begin with `trainer`.
"""
