"""Function words, which name nothing that can be seen."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


WH_WORDS = _words("what which who whom whose where when why how")
AUXILIARIES = _words("is are was were am do does did can could will would should might may has have had")
DEFINITE = _words("the this that these those my our your his her their its")
LINKS = _words("a an the in on at of with by near under behind and or")
ARTICLES = _words("a an the")
# What the retriever knows as "person". Whether one is wanted or unwanted is the plan's to say.
NOBODY = _words("anyone anybody someone somebody nobody noone no-one deserted unattended riderless") | {"no one"}
PICTURES = _words("photo photos picture pictures pic pics image images shot shots snap snaps file files one ones")
ASKS_FOR_A_NAME = _words("who whom whose name called title shop store company city country")
# Not worth searching a text for.
EMPTY = (WH_WORDS | AUXILIARIES | DEFINITE | PICTURES) | _words(
    """a an i me we us you it they there he she him them of in on at to from by with for as about into and or be been
    being doing whats many much any all some find show see give get tell list look search please according kind type
    sort mention mentions mentioned say says said taken during"""
)
PREPOSITIONS = (LINKS - ARTICLES - {"and", "or", "of"}) | _words(
    "next beside inside outside over above through against"
)
ENDS_A_NAME = (LINKS | DEFINITE | AUXILIARIES | PREPOSITIONS) | _words(
    'from to for nor but vs plus , ; : ? ! " \u201c \u201d'
)
BETWEEN_THINGS = (LINKS | DEFINITE | AUXILIARIES | PREPOSITIONS) | _words(
    """some several many very one other each from to for into onto up down off out around along across toward towards
    between underneath beneath below front top be been being while as who which there it they he she them"""
)
NOUNS_IN_ING = _words(
    """building painting drawing ceiling clothing wedding railing awning evening morning lightning earring icing
    frosting dressing topping pudding dumpling duckling stocking string spring bedding carving crossing parking living
    dining"""
)
PEOPLE = _words("man men woman women boy boys girl girls child children kid kids person people guy guys lady baby")
