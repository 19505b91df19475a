"""How M-VAM is trained: its recipe and stages, its losses, and the names that it gives to things."""
