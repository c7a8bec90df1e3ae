"""Building a program with the device's compiler, exactly as asked."""

from pyopencl import _cl

# pyopencl's own `Program` adds options, warnings and a cache, so it would not build as the application did.
Program = _cl._Program
