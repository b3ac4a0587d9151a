"""Answer pickled calls on standard input, timing each after its module has been imported."""

import os
import pickle
import sys
import time
import warnings
from importlib import import_module


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no reply.
    warnings.simplefilter("ignore")

    def reply(*message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    while sys.stdin.buffer.peek():
        name, arguments = pickle.load(sys.stdin.buffer)
        module_name, function_name = name.split(".")
        try:
            module = import_module(f"benchmarks.peers.{module_name}")
            reply("imported", module.VERSION)
            pickle.load(sys.stdin.buffer)  # The caller starts its own clock, then says go.
            start = time.perf_counter()
            value = getattr(module, function_name)(*arguments)
            reply("done", (value, time.perf_counter() - start))
        except BaseException as error:  # A panic in Rust is no Exception.
            reply("failed", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
