"""Reading the ledger: the one query layer behind pages, the API, exports and budgets."""
