"""Running a model on a benchmark. To test a model of your own, subclass ``Solver``.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from mirage.errors import ContextOverflow
from mirage.evaluation.solver import Query, Reply, Solver

__all__ = ["ContextOverflow", "Query", "Reply", "Solver"]
