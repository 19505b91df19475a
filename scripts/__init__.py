"""Programs that write the files which are generated, and the data for some checks."""
