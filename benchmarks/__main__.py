"""The command line: python -m benchmarks [WHAT] [options]. `WHAT --help` lists its options."""

import argparse
import importlib
import sys

# Only the chosen module is imported, so that no other adds to the memory that it measures.
MODULES = {
    "operators": "benchmarks.operators",
    "layers": "benchmarks.layers.command",
    "optimizers": "benchmarks.optimizers",
    "models": "benchmarks.models.command",
    "gpu-models": "benchmarks.gpu_models",
    "launches": "benchmarks.launches",
    "ported": "benchmarks.ported.command",
    "detection": "benchmarks.detection",
    "allocator": "benchmarks.allocator",
    "memory": "benchmarks.memory",
    "weights": "benchmarks.weight_files",
    "load": "benchmarks.saved_models",
    "docs": "benchmarks.docs",
}
DEFAULT = "operators"


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        arguments = [DEFAULT, *arguments]
    what, *options = arguments
    choices = ", ".join(MODULES)
    if what not in MODULES:
        sys.exit(f"benchmarks: WHAT must be one of {choices}, but it is {what!r}")
    module = importlib.import_module(MODULES[what])
    parser = argparse.ArgumentParser(
        prog=f"python -m benchmarks {what}",
        description=module.__doc__,
        epilog=f"The first argument is one of {choices}. The default is {DEFAULT}.",
    )
    module.main(parser, options)


if __name__ == "__main__":
    main(sys.argv[1:])
