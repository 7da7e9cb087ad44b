"""The Python worker: runs one fence at a time for the program that started it.

It needs only the standard library of Python 3.9. Every import is paid for at each start, so the
heavy ones (`typing`, `dataclasses`, `ast`) are made late or never.
"""
