"""`TableText`: a file or a pipe as lines of text. It can be read many times, and is never held in memory."""

import codecs
import io
import re
import sys
import tempfile
import threading
import weakref
from collections.abc import Generator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO, Any

import webencodings

from ...limits import MAX_BODY_BYTES, MAX_INPUT_BYTES
from ...support.failures import InputError

MAX_LINE_CHARACTERS = MAX_BODY_BYTES  # A longer line would not fit in a request.
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

# Python decodes a file in blocks, so a decoding error does not say which line it is on. To find the line,
# each bad byte is decoded as this character, which is then looked for. It is half of a surrogate pair, so no
# valid text contains it.
_BAD_BYTE = "\udfff"
codecs.register_error("typesafe_jev.mark", lambda error: (_BAD_BYTE, error.end))
# This matches bytes that are whole lines of UTF-8, and does not match real UTF-16. Most UTF-16 text has NUL
# or other control bytes. Text in the Gurmukhi script has none but LF, which is a byte of each of its
# characters. That is why the first two bytes must not be LF.
_UTF8_LINES = re.compile(rb"[\t\r -\xff]{2}[\t\r\n -\xff]*\n")


class TableText:
    """The text of the file at `path`, or of standard input for `-`.

    A byte order mark (BOM) decides the encoding. Without one it is `encoding`, or else UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        is_stdin = str(path) == "-"
        self._path = path
        self.name = "The input" if is_stdin else str(path)
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            raise InputError(f'{path} is a workbook. Save the sheet as "CSV UTF-8".')
        if is_stdin and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("Pipe the table in, or name its file in place of -.")
        if not is_stdin and not path.exists():
            raise InputError(f"There is no file {path}.")
        if not is_stdin and path.is_dir():
            raise InputError(f"{path} is a folder. Name the table's file.")
        self.is_pipe = is_stdin or not path.is_file()
        if self.is_pipe:
            self._copy = self._copy_of_pipe()
            self._copy_in_use = threading.Lock()
        self._encoding = self._choose_encoding(encoding)

    def lines(self, first: int = 1) -> Generator[str, None, None]:
        """The lines from number `first` on, each ending in LF."""
        with io.TextIOWrapper(self._open(), self._encoding, "typesafe_jev.mark") as text:
            number = 1
            try:
                while line := text.readline(MAX_LINE_CHARACTERS):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise self.fault(number, f"a line must be under {len(line):,} characters.")
                    if _BAD_BYTE in line:
                        raise self._undecodable(number)
                    if line[-1] != "\n" and self._is_appended_utf8(line):
                        raise self.fault(
                            number, 'UTF-8 rows were added to a UTF-16 table. Save the table as "CSV UTF-8".'
                        )
                    if number >= first:
                        # If several files were joined into one, each may have brought its own BOM.
                        yield line.removeprefix("\ufeff")
                    number += 1
            except UnicodeError:  # The codec "utf-16" raises this when there is no BOM.
                raise self._undecodable(number) from None

    def line(self, number: int) -> str:
        """That line, or "" if the text ends before it."""
        with closing(self.lines(number)) as lines:
            return next(lines, "")

    def fault(self, line: int, cause: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.name}, line {line}: {cause}")

    def _is_appended_utf8(self, last_line: str) -> bool:
        """True if a program has appended rows of UTF-8 to a file of UTF-16.

        Decoded as UTF-16, all those rows become one last line of nonsense, with no line end.
        """
        return self._encoding == "utf-16-le" and bool(_UTF8_LINES.fullmatch(last_line.encode("utf-16-le")))

    def _undecodable(self, line: int) -> InputError:
        return self.fault(
            line,
            f'this is not {self._encoding.upper()} text. Save the table as "CSV UTF-8", '
            "or name its encoding, as in --encoding windows-1252.",
        )

    def _choose_encoding(self, given: str | None) -> str:
        if given and given.startswith("utf-32"):  # The check below would take its BOM for that of UTF-16.
            return given
        with self._open() as file:
            start = file.read(3)
        if given and not start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return given
        _, encoding = webencodings.decode(start, "utf-8")  # This goes by the BOM, if there is one.
        return str(encoding.codec_info.name)

    def _open(self) -> IO[bytes]:
        if self.is_pipe:
            return io.BufferedReader(_Cursor(self._copy, self._copy_in_use))
        return self._path.open("rb")

    def _copy_of_pipe(self) -> IO[bytes]:
        """Copy the pipe to a temporary file, because a pipe can be read only once.

        The copy has no name, so it is not left on the disk even if the process is killed.
        """
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with nullcontext(sys.stdin.buffer) if str(self._path) == "-" else self._path.open("rb") as pipe:
            while block := pipe.read(1 << 20):
                copy.write(block)
                if copy.tell() > MAX_INPUT_BYTES:
                    raise InputError(
                        f"{self.name} is over {MAX_INPUT_BYTES >> 20} MiB, the limit for a pipe. "
                        "Save it to a file, which may be of any size."
                    )
        return copy


class _Cursor(io.RawIOBase):
    """Reads a shared file from its start. Each cursor has its own position, so several can read at once."""

    def __init__(self, file: IO[bytes], in_use: threading.Lock) -> None:
        self._file = file
        self._in_use = in_use
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._in_use:
            self._file.seek(self._position)
            block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)
