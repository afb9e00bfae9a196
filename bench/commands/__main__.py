import argparse
from functools import partial

from bench import commands
from bench.commands import inputs
from bench.commands.drawing import SIDE, Survey
from bench.commands.inputs import HEALTHY, MODEL_OPTIONS, SECOND, SHIFTED, folder_of, manifest
from bench.timing import DEFECTGATE, HEADER, aside, timed

_FRAME_FORMS = ("COCO", "YOLO", "VOC", "LabelMe", "masks")
_SMALL_FRAMES, _LARGE_FRAMES = Survey(5000, 2, 2, 32, seed=11), Survey(20, 27, 18, 224, seed=12)
_FEW_IMAGES, _MANY_IMAGES = Survey(400, 1, 1, 32, seed=13), Survey(20_000, 1, 1, 32, seed=14)
_REPORT_FILES = " ".join(f"--{kind} out.{kind}" for kind in ("report", "junit", "html", "markdown", "scores"))


def _time(case: str, arguments: str, exit_code: int = 0) -> None:
    timed(case, [[DEFECTGATE, *arguments.split()]], exit_code)


def _frames(survey: Survey) -> str:
    return "{:,} frames of {} x {}".format(survey.frames, *survey.size)


def _sheet(survey: Survey = _FEW_IMAGES, file: str = "labels.csv") -> dict[str, str]:
    return {"uri": f"{folder_of(survey, 'sheet', 'folders')}/sheet/{file}"}


def annotations() -> None:
    for survey in (_SMALL_FRAMES, _LARGE_FRAMES):
        for form in _FRAME_FORMS:
            dataset = {"uri": f"{folder_of(survey, *_FRAME_FORMS)}/{form}", "tileSize": survey.tile_size}
            _time(f"{form}, {_frames(survey)}", f"run -f {manifest('form', dataset)} --start")


def images() -> None:
    for survey in (_FEW_IMAGES, _MANY_IMAGES):
        count, folders = f"{survey.frames:,} images", {"uri": f"{folder_of(survey, 'sheet', 'folders')}/folders"}
        _time(f"A label sheet, {count}", f"run -f {manifest('images', _sheet(survey))} --start")
        _time(f"Class folders, {count}", f"run -f {manifest('images', folders)} --start")
        for profile in ("smoke", "full"):
            divided = manifest("images", _sheet(survey, "split.csv"), profile=profile)
            _time(f"`split_leakage`, {profile}, {count}", f"run -f {divided} --start")


def _judge(survey: Survey) -> None:
    """Every tile of a survey, with 24 slices, a floor for each site, ten healthy heads and unlabelled tiles."""
    unlabelled = {"uri": f"{folder_of(Survey(20, 27, 18, SIDE, seed=16))}/images"}
    dataset = {"uri": f"{folder_of(survey, 'COCO')}/COCO", "tileSize": SIDE, "unlabelled": unlabelled}
    gate = {"sliceFloors": [{"column": "site", "metric": "macro_f1", "min": 0.5}]}
    file, tiles = manifest("judge", dataset, profile="full", gate=gate, baseline={"healthy": HEALTHY}), survey.tiles
    _time(f"The first run, {tiles:,} tiles", f"run -f {file} --start")
    _time(f"A new head and all report files, {tiles:,} tiles", f"run {SECOND} -f {file} {_REPORT_FILES}")
    _time(f"A head that is blocked and disputed, {tiles:,} tiles", f"run {SHIFTED} -f {file}", exit_code=1)
    _time(f"A weighted sample of {tiles:,} tiles", f"run {SECOND} -f {file} --profile smoke")


def judge() -> None:
    for frames in (20, 206):
        _judge(Survey(frames, 27, 18, SIDE, seed=15))


def million() -> None:
    _judge(Survey(2057, 27, 18, SIDE, seed=17, repeats=10))


def table() -> None:
    for rows in (1000, 1_000_000):
        file = manifest("table", _sheet(), analysis={"uri": f"{inputs.table_of(rows)}/tiles.parquet"})
        _time(f"A table of {rows:,} rows", f"run -f {file} --start")


def analyze() -> None:
    for survey in (_SMALL_FRAMES, _LARGE_FRAMES):
        frames, file = f"{folder_of(survey, *_FRAME_FORMS)}/images", manifest("analyze", _sheet())
        _time(f"`analyze`, {_frames(survey)}", f"analyze {frames} -f {file} --tile-size {survey.tile_size}")


def train() -> None:
    for survey in (_FEW_IMAGES, Survey(4000, 1, 1, 32, seed=18)):
        options = f"--dataset {_sheet(survey)['uri']} {MODEL_OPTIONS} --epochs 5"
        _time(f"`train`, 5 epochs, {survey.frames:,} images", f"train trained.pt --force {options}")


def init() -> None:
    for survey in (_FEW_IMAGES, _MANY_IMAGES):
        manifest("init", _sheet())
        options = f"--dataset {_sheet(survey)['uri']} --store stores/init"
        _time(f"`init`, {survey.frames:,} images", f"init {inputs.FIRST} {options}")


def history() -> None:
    file, policy = manifest("history", _sheet()), inputs.policy(_sheet())
    _time("`run`, with no history", f"run -f {file} --start")
    for count in (10, 10_000):
        aside(partial(inputs.lengthen_history, "history", count))
        for options in ("", " --csv", " --audit --csv", f" --policy {policy} --limit 1000"):
            _time(f"`history{options}`, {count:,} runs", f"history -f {file}{options}")
    _time(f"`run`, after {count:,} baselines", f"run {SECOND} -f {file}")


def main() -> None:
    usual = [annotations, images, judge, table, analyze, train, init, history]
    parts = {part.__name__: part for part in (*usual, million)}
    parser = argparse.ArgumentParser(description=commands.__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default all but million")
    names = parser.parse_args().parts
    if unknown := set(names) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    inputs.train_heads()
    print(HEADER)
    for part in [parts[name] for name in names] or usual:
        part()


if __name__ == "__main__":
    main()
