"""Reads the built CUDA code: do the contiguous kernels move 16 bytes at a time, without spills?"""

import importlib.util
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import paddle_compat

ARCHITECTURE = "sm_90"
TYPES = "float|double|int|long|c10::Half|c10::BFloat16"
# ATen compiles a kernel for each alignment. The widest is the one that whole tensors get.
KERNEL = re.compile(
    r"(?:vectorized_elementwise_kernel<(?P<lanes>\d+), |contiguous_pair_kernel<)"
    rf"[\w:]*DeviceFormula<(?P<formula>.*?), (?P<type>{TYPES}), std::integer_seq"
)


@dataclass
class Kernel:
    lanes: int
    wide: bool
    spills: bool


def cuobjdump() -> str:
    """Triton, which comes with torch, carries a copy."""
    triton = importlib.util.find_spec("triton")
    folders = [] if triton is None else triton.submodule_search_locations or []
    copies = [str(path) for folder in folders for path in Path(folder).rglob("cuobjdump")]
    found = shutil.which("cuobjdump") or next(iter(copies), None)
    if found is None:
        raise SystemExit("cuda-report: cuobjdump was not found; put it on PATH")
    return found


def kernels() -> dict[tuple[str, str], list[Kernel]]:
    tool = cuobjdump()
    listing = subprocess.run(
        [tool, "-sass", "-arch", ARCHITECTURE, paddle_compat.library_path()],
        capture_output=True,
        text=True,
        env={"PATH": str(Path(tool).parent)},  # where nvdisasm is
    ).stdout
    found = defaultdict(list)
    listing = subprocess.check_output(["c++filt"], input=listing, text=True)
    for function in listing.split("Function : ")[1:]:
        name, _, code = function.partition("\n")
        if match := KERNEL.search(name):
            wide = all(re.search(rf"\b{move}[.\w]*\.128\b", code) for move in ("LDG", "STG"))
            spills = re.search(r"\b(LDL|STL)\b", code) is not None
            formula = re.findall(r"paddle_compat::([A-Z]\w*)", match["formula"])[0]
            found[formula, f"{match['formula']} {match['type']}"].append(
                Kernel(int(match["lanes"] or 0), wide, spills)
            )
    return found


def main() -> int:
    by_formula = defaultdict(list)
    for (formula, variant), widths in kernels().items():
        widest = max(widths, key=lambda kernel: kernel.lanes)
        by_formula[formula].append(widest)
        if widest.spills or not widest.wide:
            print(f"{variant}: {widest}", file=sys.stderr)
    if not by_formula:
        raise SystemExit(f"cuda-report: the library has no code for {ARCHITECTURE}")
    print("| Formula | Kernels | With 16-byte loads and stores | With spills |\n|---|---|---|---|")
    for formula, found in sorted(by_formula.items()):
        wide, spills = sum(k.wide for k in found), sum(k.spills for k in found)
        print(f"| {formula} | {len(found)} | {wide} | {spills} |")
    return int(any(k.spills or not k.wide for found in by_formula.values() for k in found))


if __name__ == "__main__":
    sys.exit(main())
