from argparse import Namespace
from contextlib import chdir

from mirage.cli import common
from mirage.console import say
from mirage.images.samples import sample_photos

QUESTIONS = (
    "What color is the motorcycle?",
    "What is the astronaut wearing?",
    "Is there a cat?",
    "What is the giraffe eating?",
)


def run(args: Namespace) -> None:
    photos = sample_photos()
    model = common.load_model(args)
    say(f"Asking about {len(photos)} photos from scikit-image, in {photos[0].parent}")
    index = model.index(photos)
    if args.json:
        common.print_json([model.answer(index, question).to_dict() for question in QUESTIONS])
        return
    for question in QUESTIONS:
        answer = model.answer(index, question)
        print(f"\n> {question}")
        with chdir(photos[0].parent):  # so that files are cited by name alone
            common.print_answer(answer)
    say('\nNow try your own: mirage ask ~/Pictures "What is the dog doing?"')
