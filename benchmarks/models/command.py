"""Measures whole models beside their peers. A ratio is the peer's time over ours."""

import argparse

from benchmarks import runs
from benchmarks.models import measure, tables
from benchmarks.models.cases import CASES, CHANGING, INFERENCE, TRAINING, WORKLOADS
from benchmarks.models.sides import Job
from benchmarks.tables import times

QUICK_MODELS, QUICK_ROUNDS = ["ocr_cls", "ocr_det"], 3


def _applies(model: str, task: str, device: str) -> bool:
    if task == CHANGING:
        return model in WORKLOADS and device == "cpu"
    return model in CASES and (task == INFERENCE or not CASES[model].is_decoder)


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    runs.add_run_options(parser, "models", rounds=7)
    runs.add_device_options(parser)
    parser.add_argument("--quick", action="store_true", help="two minutes: two models, no memory")
    parser.add_argument("--models", nargs="+", choices=CASES | WORKLOADS)
    parser.add_argument(
        "--tasks",
        nargs="+",
        choices=[TRAINING, INFERENCE, CHANGING],
        help="`changing` is inference on the CPU at sizes that change on every call",
    )
    options = parser.parse_args(arguments)
    tasks = options.tasks or [TRAINING, INFERENCE, CHANGING]
    models, counts, rounds = list(CASES | WORKLOADS), runs.thread_counts(options), options.rounds
    if options.quick:
        models, counts, rounds = QUICK_MODELS, counts[:1], min(rounds, QUICK_ROUNDS)
    jobs = [
        Job(model, task, threads, options.device)
        for task in tasks
        for model in options.models or models
        for threads in counts
        if _applies(model, task, options.device)
    ]
    measures_memory = options.device == "cpu" and not options.quick

    run = runs.Run(options.json, len(jobs), options.device)
    for job in jobs:
        result = measure.times(job, rounds)
        if measures_memory and job.threads == counts[0]:
            result = measure.with_memory(result)
        figures = [
            f"{job.model}, {job.task}, {job.threads} thread(s)",
            f"{result.seconds['ours'] * 1e3:.1f} ms",
            *(f"{peer} {times(ratio)}" for peer, ratio in result.ratios.items()),
            *(f"{side} cannot run it" for side in result.cannot_run),
        ]
        run.add(result, "; ".join(figures))
    at_one_size = [task for task in tasks if task != CHANGING]
    parts = [f"{task.title()}:\n\n{tables.speed(run.results, task)}" for task in at_one_size]
    if measures_memory and at_one_size:
        parts.append(f"Peak memory, MiB:\n\n{tables.memory(run.results)}")
    if any(job.task == CHANGING for job in jobs):
        parts.append(f"Inference at changing sizes:\n\n{tables.changing_sizes(run.results)}")
    run.report(*parts)
