"""Reads English: parts of speech, lemmas, noun phrases, and which thing is a kind of which."""
