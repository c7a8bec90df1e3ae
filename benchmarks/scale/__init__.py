"""How `report` and `export` grow with a trace."""
