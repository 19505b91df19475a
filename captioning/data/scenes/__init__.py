"""Our own scenes in CLEVR-Change's look and language: sample, edit, render, describe, and read captions back."""
