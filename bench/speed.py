"""Times whole processes beside plain scripts, on ViT-B/14 and the default suite: python -m bench.speed [PART...]."""

import shutil
import sys
from functools import cache
from pathlib import Path

from bench.timing import DEFECTGATE, FOLDER, HEADER, aside, timed

BENCH = Path(__file__).absolute().parent
PLAIN = [sys.executable, str(BENCH / "plain_script.py"), "good.pt", "tiles/labels.csv"]
RUN = [DEFECTGATE, "run", "--device", "cpu", "--start", "--store"]


def write_inputs() -> int:
    from bench.speed_inputs import write_all

    return write_all()


@cache
def inputs() -> int:
    return aside(write_inputs)


@cache
def script() -> float:
    return timed(f"plain script, {inputs()} tiles", [[*PLAIN, str(inputs())]])


@cache
def new_backbone() -> float:
    return timed("new backbone", [[*RUN, "stores/a", "good.pt"]])


def heads() -> str:
    plain, cold = script(), new_backbone()
    warm = timed("new head, known backbone", [[*RUN, "stores/a", f"head{number}.pt"] for number in (1, 2, 3)])
    few = timed("plain script, 50 tiles", [[*PLAIN, "50"]])
    timed("`profile: quick`, new backbone", [[*RUN, "stores/b", "good.pt", "--profile", "quick"]])
    return (
        f"New backbone: {plain / cold:.2f} times the script's speed.\n"
        f"New head: {plain / warm:.1f} times, and {few / warm:.1f} times its speed on 50 tiles."
    )


def trained_blocks() -> str:
    run = [*RUN, "stores/c", "-f", "tuned.yaml"]
    timed("`trainedBlocks: 4`, first run", [run])
    warm = timed("new head and last 4 blocks", [[*run, f"tuned{number}.pt"] for number in (1, 2, 3)])
    return f"New last blocks: {script() / warm:.1f} times the script's speed."


def init() -> str:
    both = f"{DEFECTGATE} init good.pt --device cpu --store stores/d > init.yaml && {DEFECTGATE} run -f init.yaml"
    together = timed("`init`, then `run`", [["sh", "-c", both]])
    return f"`init` and the first run: {together / new_backbone():.2f} cold runs."


def healthy_range() -> str:
    def run(manifest: str, numbers: tuple[int, ...] = (1, 2, 3)) -> list[list[str]]:
        # A scheduled run moves no baseline, so each case is compared with the same one.
        return [[*RUN, "stores/e", "-f", f"{manifest}.yaml", f"head{number}.pt", "--scheduled"] for number in numbers]

    timed("150 labelled and 1,000 unlabelled tiles, first run", [[*RUN, "stores/e", "-f", "heads.yaml"]])
    alone = timed("new head, 150 labelled tiles", run("labelled"))
    heads = timed("the same with 1,000 unlabelled tiles and ten healthy heads", run("heads"))
    whole = timed("the same, each head in a whole checkpoint", run("whole"))
    return f"Unlabelled tiles and heads add {heads - alone:.1f} s, or {whole - alone:.1f} s as whole checkpoints."


def onnx() -> str:
    script = [sys.executable, str(BENCH / "plain_onnx_script.py"), "export.onnx", "tiles/labels.csv"]
    plain = timed("plain ONNX Runtime script", [script])
    ours = timed("ONNX export", [[*RUN, "stores/f", "export.onnx"]])
    return f"ONNX export: {ours / plain:.2f} times the script's time."


def failures() -> str:
    for case, name in (("missing", "absent"), ("truncated", "cut"), ("NaN", "nan")):
        timed(f"{case} checkpoint", [[*RUN, "stores/a", f"{name}.pt"]] * 3, exit_code=1)
    timed("`--help`", [[DEFECTGATE, "--help"]] * 5)
    timed("bad manifest", [[DEFECTGATE, "run", "-f", "bad.yaml"]] * 5, exit_code=2)
    return ""


PARTS = {part.__name__: part for part in (heads, trained_blocks, init, healthy_range, onnx, failures)}


def main() -> None:
    inputs()
    shutil.rmtree(FOLDER / "stores", ignore_errors=True)
    print(HEADER)
    print("", *[PARTS[name]() for name in sys.argv[1:] or PARTS], sep="\n")


if __name__ == "__main__":
    main()
