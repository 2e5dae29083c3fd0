from mirage.cli.arguments.common import Commands, add_command, add_optional


def add(commands: Commands) -> None:
    cache = add_command(commands, "cache", "list or clear the indexes that ask and search keep")
    add_optional(cache, "action", "list|clear", choices=["list", "clear"], default="list")
    add_optional(cache, "photos", "PHOTOS", help="only this folder's index (default: all)")
