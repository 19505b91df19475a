"""Frozen networks that turn a picture into a grid of features, and the caches of those features."""
