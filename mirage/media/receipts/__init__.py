"""What the text of a receipt or an invoice says: which pages it has, its total, its currency and its date."""

from mirage.media.receipts.currencies import shared_out
from mirage.media.receipts.dates import dates_of
from mirage.media.receipts.pages import are_sheets_of_one, grouped
from mirage.media.receipts.receipt import Receipt

__all__ = ["Receipt", "are_sheets_of_one", "dates_of", "grouped", "shared_out"]
