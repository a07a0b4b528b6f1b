"""Holds 48 MiB in load_records and 16 MiB in Cache.fill. With `fork`, a worker holds 32 MiB more."""

import json
import os
import sys

kept = []


class Cache:
    def fill(self):
        kept.append(json.loads("[" + ",".join(['"' + "x" * 4000 + '"'] * 4096) + "]"))


def load_records():
    for _ in range(48):
        kept.append(bytearray((1 << 20) - 1))


def start():
    load_records()


def work():
    kept.append(bytearray((32 << 20) - 1))


def main():
    start()
    Cache().fill()
    if sys.argv[1:] == ["fork"]:
        if os.fork() == 0:
            work()
            os._exit(0)
        os.wait()


main()
