"""Splitting what a user typed into the clause that asks and the clauses around it."""

import re

from mirage.english import phrases

# Pieces of regular expressions, over lower-case words with single spaces.
PICTURE = r"(?:image|photo|photograph|picture|pic|shot|snap|snapshot)s?"
SHOWS = r"(?:show(?:s|ing)?|contain(?:s|ing)?|featur(?:es?|ing)|includ(?:es?|ing)|depict(?:s|ing)?|ha(?:s|ve)|with|of)"
LINK = rf"(?:(?:that|which) )?(?:{SHOWS}(?: got)?|(?:where|in which)(?: there (?:is|are)| (?:you|i|we) (?:can )?see)?)"
THESE = r"(?:(?:any|all|one|some|each|of|the|this|that|these|those|my|our|a|an|every) )*"
FIND = r"(?:find|show|search for|look for|i am looking for|locate)(?: me)?"
COMMAND = re.compile(
    r"(?:describe|explain|read|name|list|get|give me|write|identify|summari[sz]e|caption|tell me about|look at)\b"
)

_ASKS = re.compile(rf"(?:{'|'.join(sorted(phrases.WH_WORDS | phrases.AUXILIARIES))}|if|whether|any|count)\b")
_POLITE = (
    r"(?:(?:please|hey|hi|so|ok|okay|and|now|then|(?:can|could|would|will) you(?! (?:see|spot)\b)|tell me(?! about)|"
    r"(?:show me|find out)(?= wh| how)|do you know|i (?:wonder|want to know|would like to know)|check|say) )+"
)
_OPENS_CLAUSE = re.compile(rf"\W*(?:{_ASKS.pattern}|{COMMAND.pattern}|{_POLITE}|{FIND} |in |for |on |yes\b)")
_SENTENCE_END = re.compile(
    r"(?<=[.?!:;])(?<!\b(?:st|mt|mr|dr)\.)(?<!\bmrs\.)\s+|\n|\s(?=and (?:then )?(?:tell me|read|describe|count)\b)"
)
_WORD = re.compile(r"""(?=\w)[^\s?!.,;:"\u201c\u201d()<>\[\]|*]+(?<!')""")


def split_clauses(text: str) -> tuple[str, list[str]]:
    """The clause that asks, and the other clauses, as lower-case words."""
    text = re.sub(r"\bi'm\b", "i am", text.lower().replace("\u2019", "'"))
    text = re.sub(r"\b(what|who|where|how|there|that|it)'?s\b(?<!its)", r"\1 is", text)
    text = re.sub(r"\b(is|are|was|were|do|does|did)n'?t\b", r"\1 not", text)
    clauses: list[tuple[str, bool]] = []
    for sentence in _SENTENCE_END.split(text):
        for part in _parts(sentence):
            clause = re.sub(f"^{_POLITE}", "", " ".join(_WORD.findall(part)))
            if clause:  # "Isn't there a dog?" asks what "Is there a dog?" does
                clauses.append((re.sub(r"^(is|are|was|were|do|does|did) not\b", r"\1", clause), "?" in sentence))
    if not clauses:
        return text, []

    def rank(position: int) -> tuple[bool, ...]:
        clause, in_question = clauses[position]
        asks = bool(_ASKS.match(clause)) and not _is_subordinate(clause)
        only_points = position < len(clauses) - 1 and bool(re.match(rf"(?:{FIND}|look at)\b", clause))
        return in_question, asks, not only_points, bool(COMMAND.match(clause))

    asking = max(range(len(clauses)), key=rank)
    return clauses[asking][0], [clause for position, (clause, _) in enumerate(clauses) if position != asking]


def _parts(sentence: str) -> list[str]:
    """Split at commas and dashes, except within a list of adjectives, and where the comma was left out."""
    first, *rest = re.split(r",\s*| [-\u2013\u2014]+ ", sentence)
    if not rest:
        opening = re.match(rf"\W*(?:in|for|on|from) {THESE}(?:{PICTURE}|ones?) {LINK} \S+ ?", sentence)
        asks = opening and re.compile(rf"\b{_ASKS.pattern}").search(sentence, opening.end())
        return [sentence[: asks.start()], sentence[asks.start() :]] if asks else [sentence]
    parts = [first]
    for part in rest:
        if _OPENS_CLAUSE.match(part):
            parts.append(part)
        else:
            parts[-1] += f" {part}"
    return parts


def _is_subordinate(clause: str) -> bool:
    """Tells "where there is a dog" from "where is the dog"."""
    return bool(re.match(r"(?:where|when|if) (?:there|the|an?|you|i|we|my)\b", clause))
