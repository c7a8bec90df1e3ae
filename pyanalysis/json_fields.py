"""Marks a dataclass's field that the JSON report leaves out: `field(metadata=NOT_IN_JSON)`."""

NOT_IN_JSON = {"json": False}
