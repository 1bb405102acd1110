from costs.models.charges import USAGE, Charge, ChargeKind, ClusterSize, Commitment
from costs.models.imports import Import, ImportUpload
from costs.models.invoices import Invoice, InvoiceChunk, InvoiceLine, InvoiceUpload
from costs.models.ledger import (
    TOTAL_FIELDS,
    TOTAL_KEY,
    Correction,
    CostRecord,
    DailyTotal,
    Entry,
    MonthlyTotal,
    team_ids,
)
from costs.models.retention import ExpiredClusterUsage, ExpiredImportTotal, ExpiredUsage, RetentionNotice
from costs.models.statements import NameAtClosing, Statement, StatementLine

__all__ = [
    "TOTAL_FIELDS",
    "TOTAL_KEY",
    "USAGE",
    "Charge",
    "ChargeKind",
    "ClusterSize",
    "Commitment",
    "Correction",
    "CostRecord",
    "DailyTotal",
    "Entry",
    "ExpiredClusterUsage",
    "ExpiredImportTotal",
    "ExpiredUsage",
    "Import",
    "ImportUpload",
    "Invoice",
    "InvoiceChunk",
    "InvoiceLine",
    "InvoiceUpload",
    "MonthlyTotal",
    "NameAtClosing",
    "RetentionNotice",
    "Statement",
    "StatementLine",
    "team_ids",
]
