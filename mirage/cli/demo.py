"""``mirage demo``"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import chdir

from mirage.cli import common
from mirage.cli.flags import add_model, add_output
from mirage.media.samples import sample_photos
from mirage.runtime.console import say

QUESTIONS = (
    "Is there a cat?",  # first, since it needs no reader, and so does not wait for that download
    "What color is the motorcycle?",
    "What is the astronaut wearing?",
    "What is the giraffe eating?",
)


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    add_model(parser, reads=True)


def run(args: Namespace) -> None:
    photos = sample_photos()
    model = common.load_model(args)
    say(f"Asking about {len(photos)} photos from scikit-image, in {photos[0].parent}")
    index = model.index(photos, ocr=False)
    answers = (model.answer(index, question) for question in QUESTIONS)
    if args.json:
        common.print_json([answer.to_dict() for answer in answers])
        return
    for answer in answers:
        print(f"\n> {answer.question}")
        with chdir(photos[0].parent):  # so that files are cited by name alone
            common.print_answer(answer)
        sys.stdout.flush()
    say('\nNow try your own: mirage ask ~/Pictures "What is the dog doing?"')
