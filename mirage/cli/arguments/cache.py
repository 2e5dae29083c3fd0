from mirage.cli.arguments.common import Commands, add_command


def add(commands: Commands) -> None:
    cache = add_command(commands, "cache", "list or clear the indexes that ask and search keep")
    cache.add_argument("action", nargs="?", choices=["list", "clear"], default="list")
    cache.add_argument("photos", nargs="?", metavar="PHOTOS", help="only this folder's index (default: all)")
