"""The judge by the picture: it reads claims from a caption, weighs the evidence for each, and gives a verdict."""
