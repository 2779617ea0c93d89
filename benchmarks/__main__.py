"""Prints the speed of each operator as a ratio: stock torch's time over ours."""

import argparse
import statistics

import torch

from benchmarks import cases, timing

PASSES = {"forward": cases.forward, "forward+backward": cases.forward_and_backward}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but it is {text}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--dtype", choices=["float32", "float64", "float16", "bfloat16"], default="float32"
    )
    parser.add_argument("--log2-elements", type=int, choices=range(4, 31), default=20, metavar="N")
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=31)
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    on_cpu = f"CPU ({torch.ops.paddle_compat._cpu_isa()}), {options.threads} thread(s)"
    print(
        f"torch {torch.__version__}, "
        f"{torch.cuda.get_device_name() if options.device == 'cuda' else on_cpu}, {options.dtype}, "
        f"2^{options.log2_elements} elements, medians of {options.rounds} interleaved rounds\n"
    )
    print(f"{'operator':10}{'against':14}{'pass':18}{'ours, us':>11}{'torch, us':>11}{'ratio':>8}")
    dtype = getattr(torch, options.dtype)
    for case in cases.CASES:
        tensors = case.tensors(2**options.log2_elements, dtype, options.device)
        for name, make_task in PASSES.items():
            tasks = {"ours": make_task(case.ours, tensors), "peer": make_task(case.peer, tensors)}
            times = timing.interleaved(tasks, options.rounds, options.device)
            ours, peer = (1e6 * statistics.median(times[side]) for side in tasks)
            print(
                f"{case.name:10}{case.peer_name:14}{name:18}{ours:11.1f}{peer:11.1f}"
                f"{timing.ratio(times['peer'], times['ours']):7.2f}x",
                flush=True,
            )
    print(f"\nimport paddle_compat adds {timing.import_seconds():.3f} s to import torch")


if __name__ == "__main__":
    main()
