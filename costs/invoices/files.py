"""Open a FOCUS export in a DuckDB that can reach that file and nothing else."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.delimited import read_delimited
from gpuplatform.formats.sheets import Column, header_key

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

REQUIRED = (
    "ProviderName",
    "BillingCurrency",
    "BilledCost",
    "EffectiveCost",
    "BillingPeriodStart",
    "ChargePeriodStart",
    "ChargePeriodEnd",
    "ChargeCategory",
)
OPTIONAL = (
    "Tags",
    "x_Labels",  # Google Cloud keeps a machine's labels here.
    "BillingAccountId",
    "ServiceCategory",
    "PricingUnit",
    "PricingQuantity",
    "ConsumedUnit",
    "ConsumedQuantity",
    "ResourceId",
)
NULLS = ("", "NULL", "null", "Null", "\\N")
MEMORY_LIMIT = "400MB"  # Beyond it, DuckDB uses a temporary folder.
MAX_THREADS = 4
_HEAD_BYTES, _TAIL_BYTES = 64 * 1024, 16
_GZIP = b"\x1f\x8b"
_GET_IT_AGAIN = "Download it again."


@dataclass(frozen=True)
class Export:
    """The view `export` has each column of REQUIRED and OPTIONAL. Those that the file lacks are null."""

    database: "DuckDBPyConnection"
    types: dict[str, str]  # DuckDB's, of the columns that the file has


def refusal(code: str, message: str, line: int | None = None) -> Refusal:
    return Refusal(Problem(code, message, line=line))


@contextmanager
def opened(path: Path) -> Iterator[Export]:
    """Whatever DuckDB finds wrong with the file, also later in the block, becomes a Refusal."""
    import duckdb  # It is large, and only commands and workers need it.

    with path.open("rb") as file, TemporaryDirectory(prefix="invoice-") as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": spill,
            "threads": min(MAX_THREADS, len(os.sched_getaffinity(0))),
        }
        # DuckDB would take a file's own name for a pattern or an address.
        name = f"/dev/fd/{file.fileno()}"
        with duckdb.connect(config=config) as database:
            database.execute(f"""
                SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET allowed_paths = ['{name}'];
                SET enable_external_access = false; SET lock_configuration = true""")
            try:
                if _starts_with(file, b"PAR1"):
                    yield _parquet(database, name, file)
                else:
                    with _csv(database, name, file) as export:
                        yield export
            except duckdb.OutOfMemoryException:
                raise refusal("too_large", "It needs too much memory. Split it into several files.") from None
            except (duckdb.Error, UnicodeDecodeError) as error:  # DuckDB's message may quote broken bytes.
                raise _damaged(str(error)) from None


def _starts_with(file: IO[bytes], magic: bytes) -> bool:
    return os.pread(file.fileno(), len(magic), 0) == magic


def _parquet(database: "DuckDBPyConnection", name: str, file: IO[bytes]) -> Export:
    file.seek(-4, os.SEEK_END)
    if file.read() != b"PAR1":
        raise refusal("cut_off", f"It is cut off: the end of this Parquet file is missing. {_GET_IT_AGAIN}")
    source = f"read_parquet('{name}')"
    header = [column[0] for column in database.execute(f"DESCRIBE FROM {source}").fetchall()]
    return _view(database, source, header)


@contextmanager
def _csv(database: "DuckDBPyConnection", name: str, file: IO[bytes]) -> Iterator[Export]:
    with _unpacked(file) as text:
        head = text.read(_HEAD_BYTES)
    if head.startswith((b"PK\3\4", b"PAR1")) or b"\0" in head:
        message = "It is not CSV in UTF-8, gzipped CSV or Parquet. Load the export as the cloud wrote it."
        raise refusal("format", message)
    whole_lines = head[: head.rfind(b"\n") + 1] or head
    sheet = read_delimited(whole_lines, [Column(column) for column in REQUIRED])
    columns = {f"column{index}": "VARCHAR" for index in range(len(sheet.header))}
    nulls = ", ".join(f"'{null}'" for null in NULLS)
    source = f"""read_csv('{name}', auto_detect = false, header = true, skip = {sheet.header_line - 1},
        columns = {columns}, delim = '{sheet.separator}', quote = '"', escape = '"', nullstr = [{nulls}],
        compression = '{"gzip" if _starts_with(file, _GZIP) else "none"}', buffer_size = 8388608)"""
    export = _view(database, source, sheet.header)
    with ThreadPoolExecutor(1) as beside_duckdb:
        check = beside_duckdb.submit(_check_end, file, header_key(sheet.header[-1]))
        try:
            yield export
        finally:
            check.result()  # If it fails, that is the cause of whatever DuckDB found.


@contextmanager
def _unpacked(file: IO[bytes]) -> Iterator[IO[bytes] | gzip.GzipFile]:
    file.seek(0)
    try:
        yield gzip.GzipFile(fileobj=file) if _starts_with(file, _GZIP) else file
    except EOFError:
        raise refusal("cut_off", f"It is cut off: its gzip stream ends early. {_GET_IT_AGAIN}") from None
    except (gzip.BadGzipFile, zlib.error):
        raise refusal("damaged", f"It is damaged: it fails gzip's check. {_GET_IT_AGAIN}") from None


def _check_end(file: IO[bytes], last_column: str) -> None:
    """It unpacks all of a gzip file, because DuckDB checks neither its checksum nor that it ends."""
    with _unpacked(file) as text:
        if text is file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = b""
        while block := text.read(1024 * 1024):
            tail = tail[-_TAIL_BYTES:] + block[-_TAIL_BYTES:]
    if not _ends_whole(tail, last_column):
        message = (
            f"It seems cut off, as it ends in the middle of a line. {_GET_IT_AGAIN} "
            "If it is whole, add a line break at its end."
        )
        raise refusal("cut_off", message)


def _ends_whole(tail: bytes, last_column: str) -> bool:
    """Without a final line break, the last cell must show that it is complete: 12.5 may have been 12.57."""
    closing = (b'}"', b']"', b"{}") if last_column == "tags" else (b'"', b"Z")
    is_checked_later = last_column in ("chargecategory", "billingcurrency")
    return is_checked_later or tail.endswith((b"\n", b"\r", b"NULL", *closing))


def _view(database: "DuckDBPyConnection", source: str, header: list[str]) -> Export:
    keys = [header_key(name) for name in header]
    names = (*REQUIRED, *OPTIONAL)
    if repeated := [name for name in names if keys.count(header_key(name)) > 1]:
        raise refusal("header", f"It has two columns named {repeated[0]}. Remove one.")
    # By position, so that no text of the file becomes SQL.
    found = {name: f"#{keys.index(header_key(name)) + 1}" for name in names if header_key(name) in keys}
    if missing := [name for name in REQUIRED if name not in found]:
        message = f"It lacks {', '.join(missing)}. Export the bill in the format FOCUS 1.0 to 1.2."
        raise refusal("header", message)
    columns = ", ".join(f"{found.get(name, 'NULL::VARCHAR')} AS {name}" for name in names)
    database.execute(f"CREATE VIEW export AS SELECT {columns} FROM {source}")
    described = database.execute("DESCRIBE export").fetchall()
    return Export(database, {name: kind for name, kind, *_ in described if name in found})


def _damaged(message: str) -> Refusal:
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        cause = f"this line has {'fewer' if int(cells[2]) < int(cells[1]) else 'more'} cells than the header"
    elif "unterminated quote" in message:
        cause = "a quote on this line is not closed where its cell ends, or its line break is of another kind"
    elif "unicode" in message.lower() or "utf-8" in message:
        cause = "it has text that is not UTF-8"
    elif "Maximum line size" in message:
        cause = "this line is over 2 MB long"
    else:
        cause = message.partition("\n")[0][:200].rstrip(".").replace("\0", "")
    return refusal("damaged", f"It is damaged or cut off: {cause}. {_GET_IT_AGAIN}", line and int(line[1]))
