"""Starting an application with the layer inside it. Nothing here may import pyarrow before it has started."""
