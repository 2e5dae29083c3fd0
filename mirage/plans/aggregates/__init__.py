"""The steps that combine a value from each image, a file each."""

from mirage.plans.aggregates.aggregate import Aggregate
from mirage.plans.aggregates.each import Each
from mirage.plans.aggregates.highest import Highest
from mirage.plans.aggregates.lowest import Lowest
from mirage.plans.aggregates.mean import Mean
from mirage.plans.aggregates.sum import Sum
from mirage.plans.aggregates.tally import Tally

__all__ = ["Aggregate", "Each", "Highest", "Lowest", "Mean", "Sum", "Tally"]
