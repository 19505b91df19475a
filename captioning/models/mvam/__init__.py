"""M-VAM and RAF: captions for what changed between two pictures."""
