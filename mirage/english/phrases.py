"""Finding the noun phrase that an English clause is about, from its function words alone."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


WH_WORDS = _words("what which who whom whose where when why how")
_BE = _words("is are was were am")
_DO = _words("do does did can could will would should might may")
AUXILIARIES = _BE | _DO | _words("has have had")
DEFINITE = _words("the this that these those my our your his her their its")
_DETERMINERS = DEFINITE | _words("a an any some all every each")
_PREPOSITIONS = _words(
    "in on at of to for from with by near under over above below behind beside between inside outside into onto "
    "through across along around about against next up down out off like"
)
_EMPTY = _words(
    "i we you he she it they me us them there here anyone anybody anything someone somebody something and or not "
    "if whether be been being doing happening going made located taken shown visible seen see pictured present called "
    "yes no written count total got"
)
_NEVER_NOUNS = AUXILIARIES - {"can"}  # "a trash can"
_FUNCTION_WORDS = WH_WORDS | _NEVER_NOUNS | _DETERMINERS | _PREPOSITIONS | _EMPTY
_OPENS_PREDICATE = _NEVER_NOUNS | _words("also show shows contain contains include includes")
# What is asked about a thing, never the thing: "the colour of the bus".
_ATTRIBUTES = _words("color colors colour colours kind kinds type types sort name breed brand size shape number time")
_NOUNS_IN_ING = _words(
    "building painting drawing ceiling wedding clothing railing awning lightning evening morning pudding frosting "
    "icing topping dressing dumpling duckling earring crossing spring string swing thing parking dining living"
)


def topic(words: list[str]) -> list[str]:
    """The words that name what a clause is about. They may still need ``trim``."""
    if len(words) > 1 and words[0] in _PREPOSITIONS and words[1] in WH_WORDS:  # "in which room is the cat"
        words = words[1:]
    if not words or words[0] not in WH_WORDS | AUXILIARIES | {"if", "whether"}:
        return words
    verb = next((place for place, word in enumerate(words) if word in AUXILIARIES), None)
    if words[0] in ("if", "whether"):  # "if the dog is asleep"
        return words[1:verb]
    asked = words[2 if words[0] == "how" else 1 : verb]  # "what [animal] is", "how many [dogs] are"
    if verb is None:  # "who won the race"
        return asked[next((place for place, word in enumerate(asked) if word in DEFINITE), 0) :]
    asked, rest = trim(asked) if not _ATTRIBUTES.issuperset(asked) else [], words[verb + 1 :]
    if not trim(rest):  # "what animal is this", "what the dog is doing"
        return asked
    while len(rest) > 1 and rest[0] in ("there", "more", "fewer"):
        rest = rest[1:]
    if verb > 0 and (rest[0] in _PREPOSITIONS or _is_participle(rest[0])):  # "what animal is in the water"
        return [*asked, *rest] if asked else rest[_is_participle(rest[0]) :]
    if rest[0] in _EMPTY:  # a pronoun, as in "where did I park the car": its object is all that can be seen
        start = next((place for place, word in enumerate(rest) if word in _DETERMINERS | _PREPOSITIONS), None)
        return asked if start is None else rest[start:]
    if words[verb] in _DO:
        return _before_bare_verb(rest)
    return before_predicate(rest, yes_no=verb == 0)


def before_predicate(words: list[str], *, yes_no: bool) -> list[str]:
    """Cut off what is asked. In "is the dog on the sofa", a dog elsewhere must be found, to answer No."""
    words = [word for word in words if word != "doing"]  # "the people doing on the beach"
    for place in range(1, len(words)):
        word, previous = words[place], words[place - 1]
        if previous in _DETERMINERS:
            continue
        if word in _OPENS_PREDICATE and previous not in WH_WORDS:
            return words[:place]
        if word == "or":  # "the bus red or blue"
            return trim(words[: place - 1]) or words
        if _is_participle(word) and (yes_no or not trim(words[place + 1 :])):
            return words[:place]
    if not yes_no or len(trim(words)) < 2:
        return words
    last = max((place for place in range(1, len(words)) if words[place] in _PREPOSITIONS | _DETERMINERS), default=0)
    if len(words) - last > 2 and last > 0:  # "the dog in the park asleep"
        return words[:-1]
    return words[: last or -1]


def first_noun_phrase(words: list[str]) -> list[str]:
    """From a statement's first determiner to its next verb, if it has one: "my dog" in "my dog is a beagle"."""
    start = next((place for place, word in enumerate(words) if word in _DETERMINERS), len(words))
    return before_predicate(words[start:], yes_no=False)


def trim(words: list[str]) -> list[str]:
    """Drop function words, and "the colour of", from both ends."""
    start, end = 0, len(words)
    while start < end and (
        words[start] in _FUNCTION_WORDS or (words[start] in _ATTRIBUTES and words[start + 1 : start + 2] == ["of"])
    ):
        start += 1
    while end > start and words[end - 1] in _FUNCTION_WORDS:
        end -= 1
    return words[start:end]


def _before_bare_verb(words: list[str]) -> list[str]:
    """After "does", the verb comes last ("the sign say") or just before its object ("the man wear a hat")."""
    for place in range(1, len(words)):
        if words[place] in ("have", "look", "seem", "appear"):
            return words[:place]
        if place > 1 and words[place] in _DETERMINERS and words[place - 1] not in _PREPOSITIONS:
            return words[: place - 1]
    words = trim(words)
    return words[:-1] or words


def _is_participle(word: str) -> bool:
    return len(word) > 4 and word.endswith("ing") and word not in _NOUNS_IN_ING
