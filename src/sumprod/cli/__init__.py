"""The command line: parse, call, print.

`--help` imports every command, so a command imports numerical code only once it runs.
"""
