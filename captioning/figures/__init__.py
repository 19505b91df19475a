"""Everything that shows a case: figures for a paper, the viewer's data, the report, and exported arrays."""
