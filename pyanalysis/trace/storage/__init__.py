"""A trace's files: its folder, its Arrow streams and its blobs."""
