"""A process of its own for work on a device, so that a kernel that hangs or crashes takes only that down."""
