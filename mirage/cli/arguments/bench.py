from mirage.cli.arguments.common import Commands, add_command, add_model, positive


def add(commands: Commands) -> None:
    bench = add_command(commands, "bench", "measure an index's speed, size and memory")
    bench.add_argument("--entries", nargs="+", type=positive, default=[10_000, 100_000], metavar="N", help="sizes")
    bench.add_argument(
        "--dir", metavar="FOLDER", help="where to work; needs 55 kB per entry (default: a temporary one)"
    )
    add_model(bench)
