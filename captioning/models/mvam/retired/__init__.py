"""Architectures that no shipped checkpoint has any more. They stay for the checkpoints of earlier releases."""
