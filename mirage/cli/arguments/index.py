from mirage.cli.arguments.common import Commands, add_command, add_model, positive


def add(commands: Commands) -> None:
    index = add_command(commands, "index", "build an index, or bring it up to date")
    index.add_argument("photos", metavar="PHOTOS", help="a folder of images")
    index.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    index.add_argument("--prune", action="store_true", help="remove missing files even if they are most of the index")
    index.add_argument("--rebuild", action="store_true", help="encode everything again, as other weights require")
    index.add_argument("--ray", nargs="?", const="", metavar="ADDRESS", help="encode on Ray: here, or at ADDRESS")
    index.add_argument("--workers", type=positive, metavar="N", help="Ray workers (default: one per GPU, or by cores)")
    add_model(index)
