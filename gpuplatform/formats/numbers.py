"""A column of numbers, all with one decimal mark."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

from babel.numbers import parse_decimal

from gpuplatform.core.money import plain, without_units
from gpuplatform.formats.sheets import Ambiguous, RawCell

DECIMAL_MARKS = {".": "point", ",": "comma"}
_LOCALES = {".": ("en", ","), ",": ("de", ".")}  # each with its mark for thousands
_UNGROUPED = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", re.ASCII)
_GROUPED = re.compile(r"-?\d[\d.,]*", re.ASCII)
_OTHER_GROUP_MARKS = re.compile("[ '’]")
_LONGEST = 40


class Numbers:
    """Reads each of `cells`, or raises ValueError with the rest of a sentence: "is not a number"."""

    def __init__(self, cells: Iterable[RawCell], units: Sequence[str] = (), mark: str = "") -> None:
        self._readings = {cell: _readings(cell, units) for cell in cells if isinstance(cell, str)}
        proofs = Counter(next(iter(each)) for each in self._readings.values() if len(each) == 1)
        self.proven_marks = set(proofs)
        self._is_chosen = bool(mark)
        self._other_mark = ""  # that of the other columns, where it would make thousands of this one
        # Where the cells disagree, the odd ones out are named.
        self.mark = mark or max(proofs, key=proofs.__getitem__, default="")
        self._two_way = [cell for cell, each in self._readings.items() if len(set(each.values())) > 1]

    def settle(self, marks_elsewhere: set[str]) -> None:
        """The rest of the file may show that 3.673 has decimals, but never makes thousands of it."""
        if not self.mark and len(marks_elsewhere) == 1:
            [mark] = marks_elsewhere
            if all(mark in cell for cell in self._two_way):
                self.mark = mark
            else:
                self._other_mark = mark

    @property
    def note(self) -> str:
        if not self._two_way or not self.mark or self._is_chosen:
            return ""
        cell = self._two_way[0]
        number = plain(self._readings[cell][self.mark])
        return f"was read with a decimal {DECIMAL_MARKS[self.mark]}, so {cell!r} is {number}"

    def __call__(self, cell: RawCell) -> Decimal:
        if isinstance(cell, Decimal) and cell.is_finite():
            return cell
        readings = self._readings.get(cell) if isinstance(cell, str) else None
        if not readings:
            is_foreign = any(unicodedata.category(each) == "Sc" and each != "$" for each in str(cell))
            raise ValueError("is not in US dollars. Convert it" if is_foreign else "is not a number")
        if self.mark in readings:
            return readings[self.mark]
        if self.mark:
            cause = "as was chosen (--decimal-mark)" if self._is_chosen else "as others in its column are"
            raise ValueError(f"is not written with a decimal {DECIMAL_MARKS[self.mark]}, {cause}")
        if readings["."] != readings[","]:
            fix = "Choose the decimal mark (--decimal-mark)"
            if other := self._other_mark:
                fix = (
                    f"The rest of the file has a decimal {DECIMAL_MARKS[other]}, so correct the cell, "
                    f"or choose that mark (--decimal-mark) if you do mean {plain(readings[other])}"
                )
            raise Ambiguous(
                f"is ambiguous: it is {plain(readings['.'])} with a decimal point and "
                f"{plain(readings[','])} with a decimal comma. {fix}"
            )
        return readings["."]


def _readings(text: str, units: Sequence[str]) -> dict[str, Decimal]:
    """Its value under each decimal mark that fits it."""
    written = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = without_units(written, units)
    if text == "-" and "$" in written:  # Excel's accounting format writes zero so.
        text = "0"
    if len(text) > _LONGEST:
        return {}
    values = {mark: _value(text, mark) for mark in DECIMAL_MARKS}
    return {mark: value for mark, value in values.items() if value is not None}


def _value(text: str, mark: str) -> Decimal | None:
    locale, group = _LOCALES[mark]
    if group not in text:
        if _UNGROUPED.fullmatch(with_point := text.replace(mark, ".")):
            return Decimal(with_point)
        text = _OTHER_GROUP_MARKS.sub(group, text)
    # Babel is slow to refuse, and most cells that it would see lack a group of three digits.
    if not _GROUPED.fullmatch(text) or len(text.partition(mark)[0].rpartition(group)[2]) != 3:
        return None
    try:
        return parse_decimal(text, locale, strict=True)
    except (ValueError, ArithmeticError):
        return None
