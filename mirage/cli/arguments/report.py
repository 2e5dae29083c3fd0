from mirage.cli.arguments.common import Commands, add_command


def add(commands: Commands) -> None:
    report = add_command(commands, "report", "score and compare the runs of `mirage eval`")
    report.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, or a folder of runs")
    report.add_argument(
        "--scoring",
        choices=["strict", "lenient"],
        default="strict",
        help="for Visual Haystacks; lenient is the authors'",
    )
    report.add_argument("--coco", metavar="DIR", help="where Visual Haystacks' photos are now, if a run was elsewhere")
    report.add_argument("--out", metavar="FOLDER", help="also write report.html, CSV tables, and PNG and SVG plots")
