"""Certificates as JSON text, with a key for each field of ``Certificate``.

Many claims share a metric or a piece of evidence. Those are written once, in two tables, and the
claims refer to them by position.
"""

import hashlib
import json
import re
import reprlib
from functools import partial
from pathlib import Path
from typing import Any

from sk_pacbayes._certificate.claims import EVIDENCE, METRICS
from sk_pacbayes._certificate.json_forms import File, ListOf, Plain, record_of
from sk_pacbayes._migrate.certificates import upgraded_certificate
from sk_pacbayes._utils.file_errors import malformed

FORMAT = 3
LARGE = 16 * 2**20
TABLES = {shared.table: ListOf(shared.item) for shared in (METRICS, EVIDENCE)}
_compact = partial(json.dumps, allow_nan=False, separators=(",", ":"))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(certificate: Any) -> Plain:
    file = File()
    plain = record_of(type(certificate)).write(certificate, file)
    return {"format": FORMAT} | plain | {name: file.tables[name] for name in TABLES}


def read(cls: type, plain: Any, *, strict: bool) -> Plain:
    """The arguments of the certificate's class, from a file or a pickle of any release."""
    number = plain.get("format") if isinstance(plain, dict) else None
    if type(number) is not int or number < 1:
        raise malformed('it must be a JSON object with a "format" number')
    if number > FORMAT:
        raise ValueError(
            f"This certificate is in format {reprlib.repr(number)}, which is newer than the format "
            f"{FORMAT} of this release. Upgrade sk-pacbayes to read it."
        )
    plain = dict(plain) if number == FORMAT else upgraded_certificate(plain)
    del plain["format"]
    file = File(strict)
    for name, form in TABLES.items():
        if name not in plain:
            raise malformed(f"{name} is missing")
        file.tables[name] = form.read(plain.pop(name), name, file)
    return record_of(cls).arguments(plain, "", file)


def check_size(start: str | bytes) -> None:
    """Refuse a large file quickly, unless it begins as a certificate does."""
    if len(start) <= LARGE:
        return
    opening = start[:100] if isinstance(start, str) else start[:100].decode("latin-1")
    if not re.match(r'[^{]{0,3}\{\s*"format"', opening):
        raise ValueError(
            f"This is too large to be a certificate: one of over {LARGE // 2**20} MiB must begin "
            'with the key "format", as to_json writes it.'
        )


def dumps(plain: Plain) -> str:
    """A line for each key, and for each claim, metric, caveat and piece of evidence."""
    lines = []
    for key, value in plain.items():
        if isinstance(value, list) and value:
            entries = ",\n".join(f"  {_compact(each)}" for each in value)
            lines.append(f' "{key}": [\n{entries}\n ]')
        else:
            lines.append(f' "{key}": {_compact(value)}')
    return "{\n" + ",\n".join(lines) + "\n}"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:  # a person would read the first, and the program the last
            raise ValueError(f"the key {reprlib.repr(key)} is repeated")
        found[key] = value
    return found


def loads(text: Any) -> Any:
    if not isinstance(text, str | bytes):
        raise ValueError(
            f"from_json takes the JSON text, as str or bytes; got {type(text).__name__}. "
            "For a file, pass Path(name).read_bytes()."
        )
    check_size(text)
    if isinstance(text, str) and text.endswith(".json"):
        raise ValueError(
            "from_json takes the JSON text, not the name of a file. Pass Path(name).read_bytes()."
        )
    if isinstance(text, str):
        # The second form is a byte-order mark that was decoded as Windows-1252.
        text = text.removeprefix("\ufeff").removeprefix("\xef\xbb\xbf")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise malformed(f"it is not valid JSON, and may be cut short ({error})") from None
    except (ValueError, RecursionError) as error:
        raise malformed(str(error)) from None
