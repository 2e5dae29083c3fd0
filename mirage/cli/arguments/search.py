from mirage.cli.arguments.common import Commands, add_collection, add_command, add_model, add_optional, positive


def add(commands: Commands) -> None:
    search = add_command(commands, "search", "list the photos that best match some words or an example")
    add_collection(search)
    add_optional(search, "words", "WORDS")
    search.add_argument("--like", metavar="IMAGE", help="search by this example instead of by words")
    search.add_argument("-k", type=positive, default=10, help="how many matches (default: 10)")
    add_model(search)
