"""Pairs of photos with known changes, made by pasting cut-outs and taking a second shot."""
