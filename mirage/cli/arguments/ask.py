from mirage.cli.arguments.common import Commands, add_collection, add_command, add_model, positive


def add(commands: Commands) -> None:
    ask = add_command(commands, "ask", "answer a question about photos")
    add_collection(ask)
    ask.add_argument("question", metavar="QUESTION")
    ask.add_argument("--html", metavar="FILE", help="also write a page with the answer and thumbnails")
    ask.add_argument("-k", type=positive, help="most images to read (default: the retriever decides)")
    ask.add_argument("--find", metavar="WORDS", help="what to look for (default: read from the question)")
    ask.add_argument("--reader", choices=["auto", "detail", "compressed"], default="auto", help="what Llama is shown")
    strategies = ["auto", "retrieve", "scan", "all"]
    ask.add_argument("--strategy", choices=strategies, default="auto", help="which images the answer draws on")
    ask.add_argument("--second-look", action="store_true", help="check doubtful images in detail, which is slower")
    ask.add_argument("--choices", nargs="+", metavar="REPLY", help="the allowed replies")
    ask.add_argument("--no-abstain", dest="abstain", action="store_false", help="guess even when nothing fits")
    ask.add_argument("--max-new-tokens", type=positive, default=128, metavar="N", help="longest reply (default: 128)")
    add_model(ask)
