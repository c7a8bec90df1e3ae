"""A trace in other forms: the call log as text, Perfetto, Parquet, and one launch on its own."""
