"""The pretrained models through which the judge looks at a picture."""
