"""A model run over a data set: scores, verdicts, slices and faithfulness."""
