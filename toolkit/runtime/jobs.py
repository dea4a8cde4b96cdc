"""Folds, repeats and sweeps, through joblib."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib

from toolkit.runtime.progress import Progress


def run(
    task: str, work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """`work(*job)` for each job, in order, with progress."""
    results = []
    with Progress(task, len(jobs)) as progress:
        parallel = joblib.Parallel(n_jobs, return_as="generator")
        for result in parallel(joblib.delayed(work)(*job) for job in jobs):
            results.append(result)
            progress.advance()
    return results
