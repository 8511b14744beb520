"""The command ``sk-pacbayes``. It reads certificates and hashes files, and never runs a model."""

import argparse
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._certificate.json_files import LARGE, check_size, sha256_of
from sk_pacbayes._report import render
from sk_pacbayes._report.wording import Section, assumed_caveats, promise
from sk_pacbayes._utils.file_errors import DiscrepancyError
from sk_pacbayes._version import __version__

_PROGRAM = "sk-pacbayes"
_PASSED = 0
_FAILED = 1
_WRONG_CALL = 2
_INTERRUPTED = 130
_EXIT_CODES = (
    "The exit code is 0 if the arithmetic holds and each given file matches, 1 if not, and 2 for a "
    "wrong call, a file that cannot be read or written, or one that is no certificate."
)
_FORMS: dict[str, Callable[[Certificate], str]] = {
    ".html": partial(Certificate.to_html, standalone=True),
    ".htm": partial(Certificate.to_html, standalone=True),
    ".md": Certificate.to_markdown,
    ".txt": "{}\n".format,
}
_NEVER_CHECKED = (
    "Whether the statistics are true, were measured on these files, and come from rows that the "
    "model never saw.",
    "Who wrote it. It is no signature: names, caveats, fields and SHA-256 figures can be edited.",
)


class _CommandError(Exception):
    """A wrong call, or a file that cannot be used. It is told in one line on standard error."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(render.printable(message))  # it quotes the arguments


@contextmanager
def _trying_to(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _CommandError(f"Cannot {action}: {error.strerror or error}.") from None


def _certificate_in_onnx(content: bytes) -> str:
    """The JSON that ``to_onnx`` stored. An ONNX file is plain data, so reading it runs nothing."""
    try:
        import onnx
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    except ImportError:
        raise ValueError("Reading an ONNX file needs onnx: pip install onnx") from None
    try:
        entries = onnx.load_model_from_string(content).metadata_props
    except DecodeError:
        raise ValueError("This is no ONNX model, or it is cut short.") from None
    if stored := {entry.key: entry.value for entry in entries}.get("certificate"):
        return str(stored)
    raise ValueError(
        "This ONNX model holds no certificate. to_onnx leaves it out, with a warning, if the graph "
        "differs from the fitted model or was compared with it on too few rows."
    )


def _read(path: Path) -> Certificate:
    try:
        with _trying_to(f"read {path}"), path.open("rb") as file:
            if path.suffix.lower() == ".onnx":
                return Certificate.from_json(_certificate_in_onnx(file.read()))
            start = file.read(LARGE + 1)
            check_size(start)  # before the rest of a model or a data set fills the memory
            return Certificate.from_json(start + file.read())
    except DiscrepancyError as error:
        raise DiscrepancyError(f"FAILED: {path}: {error}") from None
    except ValueError as error:
        raise _CommandError(f"{path}: {error}") from None


def _write(path: Path, text: str) -> None:
    """The whole text or nothing: an old file stays until the new one is complete."""
    path = Path(os.path.realpath(path))  # a link keeps pointing to the report
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise OSError("it exists, and is not a writable file")
    # In a folder, since a temporary file would be readable by its owner alone.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder, path.name)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _print(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with _trying_to("write to standard output"):
        try:
            print(text, flush=True)
        except OSError as error:
            # Python flushes again at exit, and would then print a second error of its own.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):  # a reader that has seen enough is no fault
                raise


def _discrepancy(certificate: Certificate) -> str | None:
    try:
        certificate.verify()
    except ValueError as error:
        return str(error)
    return None


def _match(path: Path, digest: str, listed: Mapping[str, str]) -> str:
    if listed.get(path.name) == digest:
        return f"{path} matches."
    if names := [name for name in listed if listed[name] == digest]:
        return f"{path} matches under another name: it is the certificate's {names[0]}."
    if not listed:
        return f"{path} DOES NOT MATCH: the certificate lists no files."
    what = "it differs from the file of that name" if path.name in listed else "it is not listed"
    return f"{path} DOES NOT MATCH: {what}. Its SHA-256 is {digest}."


def _verify(arguments: argparse.Namespace) -> int:
    certificate = _read(arguments.certificate)
    digests = {}
    for path in arguments.files:
        with _trying_to(f"read {path}"):
            digests[path] = sha256_of(path)
    listed = certificate.files
    discrepancy = _discrepancy(certificate)
    passed = not discrepancy and set(digests.values()) <= set(listed.values())

    bounds = counted(len(certificate.claims), "bounds")
    checked = [discrepancy or f"The arithmetic holds: {bounds} recomputed from the statistics."]
    checked += [_match(path, digest, listed) for path, digest in digests.items()]
    unchecked = [
        f"{name}: no file with its content was given."
        for name, digest in listed.items()
        if digest not in digests.values()
    ]
    if arguments.certificate.suffix.lower() == ".onnx":
        unchecked.append("Whether the graph in this file is still the one that to_onnx wrote.")
    elif not listed:
        unchecked.append("Which model and data it is about: it lists no files.")
    verdict = f"{'OK' if passed else 'FAILED'}: {arguments.certificate}"
    if certificate.caveats:
        verdict += f", with {counted(len(certificate.caveats), 'caveats')} to read"
    if not certificate.proved:
        verdict += f". {promise(certificate)}"
    if certificate.assumed:
        verdict = f"{verdict.removesuffix('.')}. {assumed_caveats(certificate)}"
    sections = [
        Section("", verdict),
        Section("Checked", items=tuple(checked)),
        Section("Caveats", items=certificate.caveats),
        Section("Not checked", items=(*unchecked, *_NEVER_CHECKED)),
    ]
    _print(render.text([section for section in sections if section.paragraph or section.items]))
    return _PASSED if passed else _FAILED


def _report(arguments: argparse.Namespace) -> int:
    certificate = _read(arguments.certificate)
    output = arguments.output
    if output is not None:
        with _trying_to(f"write {output}"):
            if output.exists() and output.samefile(arguments.certificate):
                raise OSError("it is the certificate itself")
            if output.suffix.lower() not in _FORMS:
                raise OSError(f"its name must end in one of {', '.join(_FORMS)}")
    if discrepancy := _discrepancy(certificate):
        raise DiscrepancyError(f"No report was made. {discrepancy}")
    if output is None:
        _print(str(certificate))
    else:
        with _trying_to(f"write {output}"):
            _write(output, _FORMS[output.suffix.lower()](certificate))
    return _PASSED


def _parser() -> _Parser:
    parser = _Parser(
        prog=_PROGRAM,
        description="Check a certificate, or make a report of it. No model is ever run.",
        epilog=_EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"{_PROGRAM} {__version__}")
    commands = parser.add_subparsers(title="commands", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], int], purpose: str) -> _Parser:
        added = commands.add_parser(name, help=purpose, description=purpose, epilog=_EXIT_CODES)
        added.add_argument(
            "certificate",
            type=Path,
            help="a file written from to_json(), or an exported .onnx file",
        )
        added.set_defaults(run=run)
        return added

    verify = command("verify", _verify, "Recompute every bound, and match files by their SHA-256.")
    verify.add_argument(
        "files",
        type=Path,
        nargs="*",
        default=[],
        metavar="FILE",
        help="a file that annotate() listed, under any name",
    )
    report = command("report", _report, "Verify a certificate, and write its statement.")
    report.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .html, .md or .txt file to write; without it, text goes to standard output",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or those of the process, and give its exit code."""
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (_CommandError, DiscrepancyError) as error:
        print(f"{_PROGRAM}: {render.printable(str(error))}", file=sys.stderr)
        return _FAILED if isinstance(error, DiscrepancyError) else _WRONG_CALL
    except KeyboardInterrupt:
        return _INTERRUPTED
