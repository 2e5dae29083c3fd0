from mirage.cli.arguments.common import Commands, add_command, add_model, positive


def add(commands: Commands) -> None:
    bench = add_command(commands, "bench", "measure speed and memory on this machine")
    bench.add_argument(
        "suite",
        nargs="?",
        choices=["speed", "index", "paper"],
        default="speed",
        help="speed (the default): indexing, searching and answering, each beside a peer. index: building and opening "
        "large indexes. paper: the 8B model with random weights, measured on a GPU or else traced",
    )
    bench.add_argument(
        "--entries",
        nargs="+",
        type=positive,
        metavar="N",
        help="numbers of images, for index (default: 10000 100000) and paper (default: 100 1000 10000)",
    )
    bench.add_argument("--runs", type=positive, default=3, help="timings per median, for speed (default: %(default)s)")
    bench.add_argument(
        "--memory-cap", type=positive, default=40, metavar="GB", help="of the GPU, for paper (default: %(default)s)"
    )
    bench.add_argument(
        "--dir", metavar="FOLDER", help="where to work; needs up to 200 kB per image (default: a temporary one)"
    )
    add_model(bench)
