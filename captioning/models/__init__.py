"""The models. Code above this package asks a model what it accepts, never which one it is."""
