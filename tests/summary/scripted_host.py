"""A host that needs only the standard library, so any CPython can run it. It prints where each call is."""

import ctypes
import json
import sys
import threading

opencl = ctypes.CDLL("libOpenCL.so.1")
places = []


def query(depth=1):
    caller = sys._getframe(depth)
    places.append([caller.f_code.co_filename, caller.f_code.co_name, caller.f_lineno])
    opencl.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))


def größe():  # Latin-1, which CPython stores in a form of its own.
    query()


def generator():
    for _ in range(2):
        try:
            yield query()
        finally:
            query()


def forever():
    while True:
        opencl.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))


query()
größe()
list(generator())
sorted([1], key=lambda _: query())
# Many instructions on a line, and a long way between lines, take the line table's rarer forms.
far = "x = [" + "len(()), " * 300 + "]" + "\n" * 700 + "query()\nquery()"
exec(compile(far, "/nowhere/計算🙂.py", "exec"))
thread = threading.Thread(target=größe)
thread.start()
thread.join()
print(json.dumps(places))
# Its frames are freed under it while the interpreter ends.
threading.Thread(target=forever, daemon=True).start()
sys.exit(7)
