"""The default model's planner, with its real weights."""

import pytest

import mmred_env
from mirage.backbones import checkpoint
from mirage.plans import (
    All,
    Amount,
    Any,
    Best,
    Count,
    Counted,
    Date,
    First,
    List,
    Number,
    Property,
    Shows,
    SideBySide,
    Sum,
)
from mirage.plans.editing import absent
from mirage.plans.filters import Says
from mirage.plans.language import Kinds
from mirage.query.config import Kind
from mirage.query.planner import Planner
from mirage.training.planner.mmred_plans import VOCABULARY, gold_plan

pytestmark = pytest.mark.real

READINGS = {
    Kind.OPEN: {
        "What is the dog in the park doing?": "dog in the park",
        "What color is the trash can?": "trash can",
        "what\u2019s the man riding a horse wearing": "man riding a horse",
        "What is the color of the fire hydrant?": "fire hydrant",
        "Who is holding the umbrella?": "umbrella",
        "What animal is in the water?": "animal in the water",
        "What kind of food is on the plate?": "food on the plate",
        "Where did I park the red car?": "red car",
        "What does the street sign say?": "street sign",
        "What is the big, brown dog eating?": "big brown dog",
        "Can you tell me what the dog is doing?": "dog",
        "Look at the dog. What is it doing?": "dog",
        "What is the weather like in the photo of the lighthouse?": "lighthouse",
        "Describe the tall building": "tall building",
        "What are the people doing on the beach?": "people on the beach",
        "In which room is the cat?": "cat",
        "Show me what the dog is doing": "dog",
        "There is a red bus. What number is it?": "red bus",
        "What did I have for dinner?": "dinner",
        "Describe this photo in detail": None,
        "Write a caption for this photo": None,
        "What is this?": None,
        "Describe this photo.": None,
        "What is happening in this picture?": None,
    },
    Kind.YES_NO: {
        "Is the cat sleeping?": "cat",
        "Is the woman playing table tennis?": "woman",
        "Is the red parking meter broken?": "red parking meter",
        "Is there anything on the table?": "table",
        "Is the cat on the sofa?": "cat",
        "Is the dog in the park asleep?": "dog in the park",
        "Does the man have a beard?": "man",
        "Could you tell me whether the dog is asleep?": "dog",
        "Answer briefly: for the image with a truck, is there a dog?": "truck",
        "in the pic with the truck is there a dog": "truck",
        "Is there a dog in the photo with the truck?": "truck",
        "Does the photo with the truck also have a dog?": "truck",
        "Find the photo with the truck. Is there a dog in it?": "truck",
        "Where there's a truck, is there a dog?": "truck",
        "In the photo with the dog and the frisbee, is there a tree?": "dog and the frisbee",
    },
    Kind.EXISTS: {
        "Is there a dog in any of these photos?": "dog",
        "Do I have any photos of a red kite?": "red kite",
        "any pics with a cat in them?": "cat",
        "Can you see a zebra?": "zebra",
        "Does the image contain a dog?": "dog",
        "Isn't there a cat?": "cat",
        "Have I been to the beach?": "beach",
        "Is there a photo of St. Paul's cathedral?": "st paul's cathedral",
        "Is anyone wearing a hat?": "person wearing a hat",
    },
    Kind.COUNT: {
        "How many people are in this photo?": "people",
        "How many legs does the dog have?": "dog",
        "How many zebras are in the field?": "zebras in the field",
    },
    Kind.COUNT_IMAGES: {
        "How many of my photos have a cat in them?": "cat",
        "How many dog photos do I have?": "dog",
        "How many of these have a dog?": "dog",
        "How many selfies do I have?": "selfies",
        "How many photos are there?": None,
    },
    Kind.WHICH_IMAGES: {
        "Which picture has the cat?": "cat",
        "Show me photos of the beach": "beach",
        "photos of dogs": "dogs",
        "I lost my keys. Can you find them?": "keys",
        "the one where a guy is hosing down an elephant": "guy is hosing down an elephant",
    },
    Kind.SUMMARY: {"What sports are in here?": None},
    Kind.FOREIGN: dict.fromkeys(
        [
            "Wie viele Fotos zeigen einen Hund?",
            "¿Qué hace el perro?",
            "Сколько фотографий собак?",
            "有多少张照片里有狗?",
        ]
    ),
    Kind.OFF_TOPIC: dict.fromkeys(["What's the capital of France?", "delete all the blurry ones"]),
}


def kind_of(query):
    if query.plan is None:
        return Kind[query.problem.note.name]
    if isinstance(query.plan, Best):
        reply = "number" if isinstance(query.plan.value, Number) else getattr(query.plan.value, "reply", "yes/no")
        return {"yes/no": Kind.YES_NO, "number": Kind.COUNT}.get(reply, Kind.OPEN)
    return {Any: Kind.EXISTS, Count: Kind.COUNT_IMAGES, List: Kind.WHICH_IMAGES, Kinds: Kind.SUMMARY}[type(query.plan)]


@pytest.fixture(scope="module")
def planner():
    return Planner.load(checkpoint.planner_of(None))


@pytest.mark.parametrize(
    ("text", "kind", "subject"), [(text, kind, said) for kind, rows in READINGS.items() for text, said in rows.items()]
)
def test_kind_and_subject(planner, text, kind, subject):
    question = planner.read(text)
    assert (kind_of(question), question.subject, question.unchecked) == (kind, subject, ())


@pytest.mark.parametrize(
    ("text", "subject", "alternatives"),
    [
        ("Does the bus have one or two sections?", "bus", ("one", "two")),
        ("Is a man or woman walking the dog?", "dog", ("man", "woman")),
        ("Do I have more photos of cats or dogs?", "cats or dogs", ("cats", "dogs")),
    ],
)
def test_alternatives(planner, text, subject, alternatives):
    question = planner.read(text)
    assert (question.subject, getattr(question.plan, "values", None) or question.plan.value.choices) == (
        subject,
        alternatives,
    )


def test_what_to_find_may_stand_in_an_earlier_sentence(planner):
    assert planner.read("My dog is a beagle. What is he doing?").subject.startswith("dog")


@pytest.mark.parametrize(("category", "member"), [("furnature", "couch"), ("wild creatures", "zebra")])
def test_a_category_is_known_by_its_spelling_or_its_meaning(planner, category, member):
    members = planner.read(f"What kinds of {category} are in my photos?").plan.values
    assert member in members


TRUCK, DOG, CAT, CATS = map(Shows, ("truck", "dog", "cat", "cats"))


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ("Show me buses with no people around", List(Shows("buses") & ~Shows("people"))),
        ("Is there a cat or a dog?", Any(CAT | DOG)),
        ("Are there no cats in my photos?", All(~CATS)),
        ("Aren't there any cats?", Any(CATS)),
        ("Does any photo with a truck have a dog but no cat?", Any(DOG & ~CAT, TRUCK)),
        (
            "Does every photo with a dog and a sofa have a cat or a bird?",
            All(CAT | Shows("bird"), DOG & Shows("sofa")),
        ),
        ("In the photo with the truck, is there a dog but no cat?", Best(TRUCK, DOG & ~CAT)),
        ("In the photo with the truck, is the dog missing?", Best(TRUCK, ~DOG)),
        ("In the photo with a truck and no cat, is there a dog?", Best(TRUCK & ~CAT, DOG)),
    ],
)
def test_and_or_and_not_attach_to_the_right_thing(planner, text, plan):
    question = planner.read(text)
    assert (question.plan, question.unchecked) == (plan, ())


@pytest.mark.parametrize(
    ("text", "subject", "without"),
    [
        ("What is the dog without a leash doing?", "dog", ("leash",)),
        ("What animals are there apart from dogs and cats?", None, ("dog", "cat")),
        ("What animals are in the photos without people?", None, ("people",)),
        ("Why isn't the dog moving?", "dog", ()),
    ],
)
def test_exceptions_are_kept_apart_from_the_subject(planner, text, subject, without):
    question = planner.read(text)
    assert (question.subject, (*absent(question.plan.where), *getattr(question.plan, "excepted", ()))) == (
        subject,
        without,
    )


def test_what_is_taken_for_granted(planner):
    assert planner.read("How many legs does the dog have?").plan.granted
    assert not planner.read("How many dogs are there?").plan.granted


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("that pic w/ the truck - any dogs in it", "dogs"),
        ("For the image with a truck, is there a girafe?", "giraffe"),
        ("In the photo with the truck, is the dog asleep?", None),
        ("Is there more than one dog in the photo with the truck?", None),
    ],
)
def test_only_a_question_of_presence_has_a_thing_asked_about(planner, text, asked):
    question = planner.read(text)
    assert (question.subject, getattr(question.plan.value, "parts", [None])[0]) == ("truck", asked)


@pytest.mark.parametrize("vocabulary", [None, VOCABULARY])
@pytest.mark.parametrize(
    "text",
    ["Who is in the kitchen?", "Where is the first aid kit?", "what did we eat last night", "Are all the dogs wet?"],
)
def test_questions_that_only_sound_like_scans(planner, text, vocabulary):
    assert isinstance(planner.read(text, vocabulary).plan, Best | Kinds)


@pytest.mark.parametrize("wording", [1, 2, 3])
def test_every_mmred_task_gets_its_gold_plan(planner, wording):
    for sample in mmred_env.generate([16], 1, wording=wording):
        assert planner.read(sample.question, VOCABULARY).plan == gold_plan(sample.qtype, **sample.params)


@pytest.mark.parametrize(
    ("text", "plan", "filters", "unchecked"),
    [
        ("Any dog photos that I already posted?", Any(DOG), [], ["that I already posted"]),
        ("Did we see a train in Oslo?", Any(Shows("train")), ["Oslo"], []),
        ("Was there a cake at Mum's 70th?", Any(Shows("cake")), ["Mum's 70th"], []),
        ("Which photos have exactly two giraffes?", List(Counted("giraffes", least=2, most=2)), [], []),
        ("Is there a car from the 1950s?", Any(Shows("car")), ["dated from 1950-01-01 to 1959-12-31"], []),
        ("How many birds are in these photos?", Sum(Shows("birds"), Number()), [], []),
        (
            "Is the color of the cup the same as the color of the vase?",
            SideBySide((Shows("cup"), Shows("vase")), Property("colour"), "same"),
            [],
            [],
        ),
        (
            "Did I spend more at Aeon than at Tesco?",
            SideBySide((Shows("aeon"), Shows("tesco")), Amount(), "more"),
            ["receipts"],
            [],
        ),
        ("Do I have any duplicates?", Any(), ["files that have a copy"], []),
        (
            "How much did I spend at Aeon and Tesco in 2019?",
            Sum(None, Amount()),
            ["dated from 2019-01-01 to 2019-12-31", "receipts", 'text with "Aeon" or "Tesco"'],
            [],
        ),
        ("Find a video tape", List(Shows("video tape")), [], []),
        ("Find a dog, not counting any videos", List(DOG), ["no videos"], []),
        ("Show me my photos", List(), [], []),
        ("Show me all photos", List(), [], []),
        ("Find examples of when I was eating lunch", List(Shows("eating lunch")), [], []),
        ("When was the falcon photo taken?", Best(Shows("falcon"), Date()), [], []),
        ("When does the cyclist appear?", First(Shows("cyclist"), Date()), [], []),
        ("When is the red car seen?", First(Shows("red car"), Date()), [], []),
        ("How many giraffes are there in total?", Sum(Shows("giraffes"), Number()), [], []),
        (
            "Is the bus the same colour as the train?",
            SideBySide((Shows("bus"), Shows("train")), Property("colour"), "same"),
            [],
            [],
        ),
    ],
)
def test_every_word_is_in_the_plan_or_a_filter_or_is_unchecked(planner, text, plan, filters, unchecked):
    query = planner.read(text)
    assert (query.plan, sorted(map(str, query.filters)), list(query.unchecked)) == (plan, filters, unchecked)


def test_only_a_value_is_asked_for_in_one_word(planner):
    questions = "What is going on in the photo with a pizza?", "What colour is the bus?"
    assert [planner.read(text).plan.value.reply for text in questions] == ["text", "word"]


def test_a_word_of_another_language_is_not_mended(planner):
    assert [planner.spelling.mend(word) for word in ("chien", "bicylce")] == ["chien", "bicycle"]


def test_a_conversation(planner):
    query = planner.read("How many photos show a dog?")
    for text in ("and in 2019?", "what about cats?", "Which of those are on the sofa?"):
        query = planner.read(text, after=query)
    assert (query.plan, *map(str, query.filters)) == (
        List(CATS & Shows("on the sofa")),
        "dated from 2019-01-01 to 2019-12-31",
    )
    assert query.follows
    assert not planner.read("How many photos show a bus?", after=query).follows


@pytest.mark.parametrize(("link", "wanted"), [("or", [("cats", "dogs")]), ("and", [("cats",), ("dogs",)])])
def test_written_words_are_alternatives_only_with_or(planner, link, wanted):
    filters = planner.read(f"Which pages mention cats {link} dogs?").filters
    assert [one.alternatives for one in filters if isinstance(one, Says)] == wanted
