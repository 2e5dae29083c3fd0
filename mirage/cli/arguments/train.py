from mirage.cli.arguments.common import Commands


def add(commands: Commands) -> None:
    # Every flag is Lightning's, --help too. With another prefix, argparse takes none of them for its own.
    train = commands.add_parser("train", help="train by a recipe", prefix_chars="\0", add_help=False)
    train.add_argument("arguments", nargs="*")
    train.set_defaults(quiet=False)
