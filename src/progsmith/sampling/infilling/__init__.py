"""Fills holes in a user's text: those of a prompt, and those that `vary` cuts into a program.

The network only reads from left to right. So a fill is drawn from what precedes it, checked by
parsing what follows, and chosen among several by how likely the network then finds that.
"""
