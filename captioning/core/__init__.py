"""What every other package builds on: the protocol, explanations, pictures, words and storage."""
