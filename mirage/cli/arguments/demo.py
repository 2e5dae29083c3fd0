from mirage.cli.arguments.common import Commands, add_command, add_model


def add(commands: Commands) -> None:
    add_model(add_command(commands, "demo", "answer a few questions about sample photos"))
