"""Running a model on a benchmark. To test a model of your own, subclass ``Solver``.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from mirage.evaluation.solver import ContextOverflow, Query, Reply, Solver

__all__ = ["ContextOverflow", "Query", "Reply", "Solver"]
