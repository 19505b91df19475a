"""What is shown of records: typed requests and replies, Matplotlib figures, the report and the notebook view."""
