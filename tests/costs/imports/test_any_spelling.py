"""Known jobs, written as many countries and programs would: each file is read exactly, or refused."""

import csv
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import StringIO
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

from babel import Locale
from babel.dates import format_date, format_time
from babel.numbers import format_decimal, get_decimal_symbol

from gpuplatform.core.problems import Refusal
from tests.costs.imports.files import read
from tests.support.workbooks import workbook_of

FILES = 600
LOCALES = (
    "en_US en_GB en_IN en_CA en_AU de_DE de_CH fr_FR es_ES it_IT nl_NL pt_BR sv_SE fi_FI da_DK pl_PL ja_JP"
)
ZONES = ["UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata"]
HEADERS = [
    ["job_id", "name", "gpus", "start", "end", "usd_per_hour"],
    ["Job ID", "Job Name", "Num GPUs", "Start Time", "Finished At", "Cost per hour ($)"],
]
PATTERNS = {
    "%y-%m-%d %H:%M": "ymd",
    "%d.%m.%y %H:%M": "dmy",
    "%m/%d/%y %I:%M %p": "mdy",
    "%d-%b-%y %H:%M": "dmy",
    "%a %b %d %H:%M:%S %Y": "mdy",
    "%Y-%m-%dT%H:%M:%S%z": "ymd",
}


class Job(NamedTuple):
    job_id: str
    name: str
    gpus: Decimal
    start: datetime
    end: datetime
    rate: Decimal


def some_jobs(random):
    """Few jobs on few days, since a short file has the least to settle its format. No clock changes."""
    first = datetime(2026, random.randint(4, 8), random.randint(1, 28), tzinfo=UTC)
    jobs = []
    for number in range(random.randint(1, 6)):
        start = first + timedelta(minutes=random.randrange(10_000))
        end = start + timedelta(minutes=random.randrange(1, 3000))
        name = random.choice(["train", "sum", "Total", "Größe, groß", 'a "b"; c'])
        gpus = Decimal(random.choice(["0.5", "1", "8", "1024"]))
        rate = Decimal(random.randint(1, 9999)).scaleb(-random.randint(0, 3))
        jobs.append(Job(str(1040 + number), name, gpus, start, end, rate))
    return jobs


def time_writer(random, locale, zone):
    """A function from a time to its text, and the order of its dates."""
    kind = random.choice(["short", "short", "medium", "pattern", "pattern", "unix", "serial"])
    if kind == "pattern":
        pattern = random.choice(list(PATTERNS))
        return lambda at: at.astimezone(zone).strftime(pattern), PATTERNS[pattern]
    if kind == "unix":
        return lambda at: str(int(at.timestamp())), ""
    if kind == "serial":
        zero, mark = datetime(1899, 12, 30, tzinfo=zone), get_decimal_symbol(locale)
        return lambda at: f"{(at.astimezone(zone) - zero) / timedelta(days=1):.8f}".replace(".", mark), ""

    def write(at):
        local = at.astimezone(zone)
        return f"{format_date(local, kind, locale)} {format_time(local.time(), kind, locale=locale)}"

    pattern = Locale.parse(locale).date_formats[kind].pattern.lower()
    return write, "".join(sorted("dmy", key=pattern.index))


def written(random, jobs, zone):
    """The file, and the options that its writer would choose."""
    locale, grouped = random.choice(LOCALES.split()), random.random() < 0.5
    write_time, order = time_writer(random, locale, zone)
    form = random.choice(["csv", "csv", "csv", "typed cells", "text cells"])

    def cell(value):
        if isinstance(value, datetime):
            return value.astimezone(zone).replace(tzinfo=None) if form == "typed cells" else write_time(value)
        if isinstance(value, Decimal) and form != "typed cells":
            return format_decimal(value, locale=locale, group_separator=grouped)
        return int(value) if form == "typed cells" and str(value).isdigit() else value

    rows = [random.choice(HEADERS), *([cell(value) for value in job] for job in jobs)]
    if random.random() < 0.3:
        rows.append(["Total", "", cell(sum(job.gpus for job in jobs)), "", "", ""])
    columns = random.sample(range(6), 6) if len(rows) == len(jobs) + 1 else range(6)
    rows = random.choice([[], [["GPU usage"], []]]) + [[row[at] for at in columns] for row in rows]
    options = {"date_order": order, "decimal_mark": get_decimal_symbol(locale)}
    if form != "csv":
        return workbook_of(jobs=rows, from_1904=form == "typed cells" and random.random() < 0.3), options
    # Where the decimal mark is a comma, a spreadsheet separates with something else.
    separators = ",;\t|" if options["decimal_mark"] == "." else ";\t|"
    csv.writer(text := StringIO(), delimiter=random.choice(separators)).writerows(rows)
    return text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])), options


def jobs_in(history):
    return {
        Job(job.job_id, job.name, row.machines.gpus, row.start, row.end, row.usd_per_hour)
        for job in history.jobs
        for row in job.rows
    }


def test_no_file_is_misread_and_most_need_no_option():
    outcomes = Counter()
    for seed in range(FILES):
        random = Random(seed)
        jobs, zone = some_jobs(random), random.choice(ZONES)
        data, options = written(random, jobs, ZoneInfo(zone))
        try:
            assert jobs_in(read(data, zone)) == set(jobs), seed
            outcomes["read"] += 1
        except Refusal as refusal:
            outcomes.update({problem.code for problem in refusal.problems})
        assert jobs_in(read(data, zone, **options)) == set(jobs), seed
    assert set(outcomes) == {"read", "ambiguous"}
    assert outcomes["read"] > 0.7 * FILES
