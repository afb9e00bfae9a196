"""Times whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

FOLDER = Path(".cache/speed").absolute()
DEFECTGATE = str(Path(sys.executable).with_name("defectgate"))
HEADER = "| case | seconds | peak MiB |\n| --- | --: | --: |"

T = TypeVar("T")


def aside(prepare: Callable[[], T]) -> T:
    """A child's peak memory starts from its parent's, so the process that times must stay small."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(prepare).result()


def timed(case: str, commands: list[list[str]], exit_code: int = 0) -> float:
    """Prints and returns the median time of the commands."""
    seconds, peak = [], 0
    for command in commands:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == exit_code, f"{command} exited with {process.returncode}"
        seconds.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss)
    print(f"| {case} | {statistics.median(seconds):.2f} | {peak / 1024:,.0f} |", flush=True)
    return statistics.median(seconds)
