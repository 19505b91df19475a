"""How WWT is trained: its recipe and stages, its losses, and the choice of its concepts."""
