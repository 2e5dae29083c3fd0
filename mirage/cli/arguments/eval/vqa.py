from pathlib import Path

from mirage.cli.arguments.common import Commands, add_command, positive
from mirage.cli.arguments.eval.common import add_run

DATASETS = ("retvqa", "pope", "vqav2", "gqa", "textvqa", "vizwiz", "mmbench", "mmbench-cn", "mm-vet")


def add(benchmarks: Commands) -> None:
    parser = add_command(benchmarks, "vqa", "run RetVQA or a single-image benchmark, and score it or write its answers")
    parser.add_argument("dataset", choices=DATASETS, metavar="DATASET", help=", ".join(DATASETS))
    parser.add_argument("questions", type=_path, metavar="QUESTIONS", help="its question file")
    parser.add_argument("--images", type=_path, metavar="FOLDER", help="the folder that its image paths start from")
    parser.add_argument(
        "--annotations",
        type=_path,
        metavar="PATH",
        help="its answers (retvqa, gqa, textvqa), its folder of labels (pope), or the full test questions (vqav2)",
    )
    parser.add_argument("--limit", type=positive, metavar="N", help="ask only the first N questions")
    parser.add_argument(
        "--max-new-tokens", type=positive, metavar="N", help="per reply (default: 128; 1024 for mmbench and mm-vet)"
    )
    add_run(parser)


def _path(text: str) -> Path:
    return Path(text).expanduser()
