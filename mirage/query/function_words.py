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
