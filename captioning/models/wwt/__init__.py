"""WWT: captions for a photo, with a concept and a region for each word."""
