"""What a checkpoint declares about the things it was trained to see. The default model declares nothing."""

from __future__ import annotations

from dataclasses import dataclass

from mirage.errors import InputError, check_option
from mirage.plans.checking import check_variable, check_words
from mirage.plans.language import Variable


@dataclass(frozen=True)
class Relation:
    """How the values of two variables, given by name, join into a phrase: "<thing> <link> <place>"."""

    thing: str
    link: str
    place: str
    exclusive: bool = False
    """Whether in every image each thing is in exactly one place."""

    def __str__(self) -> str:
        return f"{self.thing} {self.link} {self.place}"


@dataclass(frozen=True)
class Vocabulary:
    variables: tuple[Variable, ...] = ()
    relations: tuple[Relation, ...] = ()

    def __post_init__(self) -> None:
        for variable in self.variables:
            check_variable(variable)
        names = tuple(variable.name for variable in self.variables)
        if len({*names, "phrase", "number", "question"}) < len(names) + 3:
            raise InputError(f"Variables need different names, other than phrase, number and question, not {names}.")
        for relation in self.relations:
            check_option("A relation's thing", relation.thing, names)
            check_words(relation.link, "A relation's link")
            check_option("A relation's place", relation.place, names)

    def __getitem__(self, name: str) -> Variable:
        return {variable.name: variable for variable in self.variables}[name]

    def alternatives(self) -> list[list[str]]:
        """Groups of phrases of which every image shows exactly one."""
        return [
            [f"{thing} {relation.link} {place}" for place in self[relation.place].values]
            for relation in self.relations
            if relation.exclusive
            for thing in self[relation.thing].values
        ]
