"""What shards cost beside the network's arithmetic: python -m bench.shards [FRAMES].

The model is the real ViT-B/14 at 28 px, so its embeddings have their full size. The survey's frames are links to one
file, so only that one's tiles are decoded and embedded. All else is done for every tile.
"""

import json
import shutil
import subprocess
import sys
from functools import partial

import yaml

from bench.surveys import CLASSES, write_survey
from bench.timing import DEFECTGATE, FOLDER, HEADER, aside, timed
from defectgate_api.order import ORDER_VARIABLE, Purpose, RunOrder, ShardOrder
from defectgate_api.spec.cluster import MAX_SHARDS
from defectgate_api.spec.model import BACKGROUND
from defectgate_api.transport import decode

SHARDS, TILES_A_FRAME = 8, 27 * 18
_DRAWN_FRAMES = 4
_HOME = FOLDER / "shards"


def prepare(frames: int) -> None:
    if not (_HOME / "model.yaml").exists():
        write_survey(_HOME, _DRAWN_FRAMES, 6000, 4000)
        train = [DEFECTGATE, "train", "model.pt", "--image-size", "28", "--classes", ",".join([*CLASSES, BACKGROUND])]
        (_HOME / "model.yaml").write_bytes(subprocess.run(train, cwd=_HOME, check=True, stdout=subprocess.PIPE).stdout)
    coco = json.loads((_HOME / "coco/outlines.json").read_text())
    for frame in range(_DRAWN_FRAMES, frames):
        if not (path := _HOME / f"images/{frame}.jpg").exists():
            path.hardlink_to(_HOME / "images/0.jpg")
    coco["images"] = [{"id": frame, "file_name": f"images/{frame}.jpg"} for frame in range(frames)]
    coco["annotations"] = [
        each | {"image_id": frame}
        for each in coco["annotations"]
        for frame in range(each["image_id"], frames, _DRAWN_FRAMES)
    ]
    (_HOME / "coco/survey.json").write_text(json.dumps(coco))


def pod(purpose: Purpose, labels: str, count: int | None, index: int = 0) -> list[str]:
    spec = {
        "checkpoint": {"uri": f"{_HOME}/model.pt"},
        "model": yaml.safe_load((_HOME / "model.yaml").read_text())["spec"]["model"],
        "dataset": {"uri": f"{_HOME}/coco/{labels}.json", "tileSize": 224},
        "store": {"uri": f"{_HOME}/store"},
        "profile": "full",
        "runner": {"gpus": 0},
    }
    order = RunOrder(
        purpose=purpose,
        run_id=f"{labels}-{count}",
        scope="bench",
        shards=ShardOrder(count=count, test="bench") if count else None,
        spec=spec,
        allowed_paths=[str(_HOME)],
        answer_path=str(_HOME / "answer"),
    )
    return [
        "env",
        f"{ORDER_VARIABLE}={order.to_variable()}",
        f"JOB_COMPLETION_INDEX={index}",
        DEFECTGATE,
        "run",
        "--job",
    ]


def main(frames: int) -> None:
    aside(partial(prepare, frames))
    shutil.rmtree(_HOME / "store", ignore_errors=True)
    tiles = f"{frames * TILES_A_FRAME:,} tiles"
    print(HEADER)
    timed("A shard with no tiles", [pod("embed", "outlines", MAX_SHARDS, index) for index in (1, 2, 3)])
    timed(f"One of {SHARDS} shards of {tiles}", [pod("embed", "survey", SHARDS, index) for index in range(SHARDS)])
    # One picture under many labels cannot be told apart, so every check runs and the model fails.
    timed(f"The judging pod, {tiles}", [pod("judge", "survey", SHARDS)], exit_code=1)
    print(decode((_HOME / "answer").read_text()).model_dump_json(include={"summary", "failures"}))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 515)
