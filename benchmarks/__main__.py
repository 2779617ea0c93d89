"""Measures each operator beside its peers. A ratio is the peer's time over ours.

Without --dtype, --log2-elements or --layout, it varies each of those in turn.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import torch

from benchmarks import overheads, rows, tables
from benchmarks.cases import CASES
from benchmarks.measure import PEERS, Result, measure
from benchmarks.rows import Row, Setting

PADDLE = "3.3.1"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but it is {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a minute: two sizes, no compile")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--operators", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="torch is always one")
    parser.add_argument("--dtype", choices=rows.DTYPES)
    parser.add_argument("--log2-elements", type=int, choices=range(4, 31), metavar="N")
    parser.add_argument("--layout", choices=rows.LAYOUTS)
    parser.add_argument("--threads", type=positive, help="by default one, and then all")
    parser.add_argument("--rounds", type=positive, help="at most; by default 21, or 9 if quick")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    parser.add_argument("--chart", type=Path, help="an image to write")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        parser.error("--device is cuda, but torch sees no GPU")
    if on_gpu and "paddle" in (options.peers or []):
        parser.error("Paddle is measured on the CPU only")
    left_out = ["compile"] * options.quick + ["paddle"] * on_gpu
    options.peers = options.peers or [peer for peer in PEERS if peer not in left_out]
    options.rounds = options.rounds or (9 if options.quick else 21)
    return options


def chosen_rows(options: argparse.Namespace) -> list[Row]:
    given = {f.name: vars(options)[f.name] for f in dataclasses.fields(Setting)}
    given = {name: value for name, value in given.items() if value is not None}
    settings = [Setting(12), Setting()] if options.quick else rows.SETTINGS
    cores = len(os.sched_getaffinity(0)) if options.device == "cpu" else 1
    counts = [options.threads] if options.threads else sorted({1, cores})
    every = [
        Row(case, backward, setting, threads)
        for case in options.operators
        for backward in (False, True)
        for setting in ([Setting(**given)] if given else settings)
        for threads in (counts if setting.log2_elements > rows.LARGEST_SERIAL else counts[:1])
    ]
    return [row for row in every if row.recipes(CASES[row.case].operands)]


def paddle_oracle() -> Any:
    from parity.oracle import RELEASES, Oracle, interpreter

    return Oracle([interpreter(RELEASES[PADDLE]), "-m", "benchmarks.paddle_worker"], PADDLE)


def hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{(models or [os.uname().machine])[0]} ({torch.ops.paddle_compat._cpu_isa()})"


def write_json(path: Path, header: dict[str, Any], results: list[Result]) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({**header, "results": list(map(dataclasses.asdict, results))}))
    partial.replace(path)


def main() -> None:
    options = parse_options()
    every = chosen_rows(options)
    if not every:
        sys.exit("bench: that layout applies to none of those operators")
    options.json.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    added = overheads.import_seconds()
    unrelated = overheads.unrelated_operator_seconds(options.rounds)
    header: dict[str, Any] = {"torch": torch.__version__, "hardware": hardware(options.device)}
    header |= {"command": sys.argv[1:], "import_seconds": added, "x + x seconds": unrelated}

    results = []
    with paddle_oracle() if "paddle" in options.peers else contextlib.nullcontext() as oracle:
        for number, row in enumerate(every, 1):
            results.append(measure(row, options.peers, oracle, options.device, options.rounds))
            write_json(options.json, header, results)
            ours = f"{results[-1].seconds['ours'] * 1e6:.1f} µs"
            ratios = (f"{peer} {tables.times(r)}" for peer, r in results[-1].ratios.items())
            print(f"[{number}/{len(every)}] {row}: {ours}", *ratios, sep="; ", file=sys.stderr)

    print(f"\ntorch {header['torch']} on {header['hardware']}\n")
    print(tables.everything(results, options.device))
    print(f"\nimport paddle_compat adds {added:.3f} s to import torch")
    print("x + x on 16 elements:", ", ".join(f"{n} {s * 1e6:.2f} µs" for n, s in unrelated.items()))
    if options.chart:
        from benchmarks import chart

        chart.draw(results, options.chart)


if __name__ == "__main__":
    main()
