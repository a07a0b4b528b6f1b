"""Calls the C interface through ctypes, and prints its largest tenant and an error. Usage: c_api.py LIBJEHEAP"""

import ctypes as c
import sys


class Query(c.Structure):
    _fields_ = [("size", c.c_size_t), ("limit", c.c_size_t), ("metric", c.c_char_p), ("label", c.c_char_p)]


class Row(c.Structure):
    _fields_ = [("name", c.c_char_p), ("value", c.c_double)]


jeheap = c.CDLL(sys.argv[1])
jeheap.jeheap_snapshot.restype = jeheap.jeheap_load.restype = jeheap.jeheap_top.restype = c.c_void_p
jeheap.jeheap_rows_at.restype = c.POINTER(Row)
jeheap.jeheap_last_error.restype = c.c_char_p

outer = jeheap.jeheap_label(b"tenant", b"acme")
kept = bytearray(60 << 20)
jeheap.jeheap_labels_apply(outer)

query = Query(size=c.sizeof(Query), label=b"tenant")
rows = c.c_void_p(jeheap.jeheap_top(c.c_void_p(jeheap.jeheap_snapshot()), c.byref(query)))
row = jeheap.jeheap_rows_at(rows, c.c_size_t(0)).contents
print(row.name.decode(), round(row.value / (1 << 20)))
print(jeheap.jeheap_load(b"absent.heap"), jeheap.jeheap_last_error().decode())
