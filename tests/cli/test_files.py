"""Writing a file whole, and turning bytes into text."""

import io
import os
import stat

import pytest

from typesafe_jev import Response, Usage, errors
from typesafe_jev.cli.shared.files import Counts, open_output
from typesafe_jev.cli.shared.stops import Tally
from typesafe_jev.support.files import read_bytes, read_text, require_writable, write_whole

posix_only = pytest.mark.skipif(os.name != "posix", reason="modes, links and pipes are POSIX's")


@pytest.fixture
def target(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("earlier")
    return path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_write_that_fails_half_way_leaves_the_earlier_file_and_no_other(target):
    def pieces():
        yield "half"
        raise OSError(28, "No space left on device")

    with pytest.raises(ValueError, match=r"out\.txt'?: No space left"):
        write_whole(target, pieces(), ValueError)
    assert contents(target.parent) == {"out.txt": "earlier"}


@posix_only
def test_a_link_is_followed_and_the_mode_holds_from_the_first_byte(target):
    target.chmod(0o640)
    link = target.with_name("link.txt")
    link.symlink_to(target)

    def pieces():
        yield str({stat.S_IMODE(path.stat().st_mode) for path in target.parent.iterdir()})

    write_whole(link, pieces(), ValueError)
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (str({0o640}), 0o640)


@pytest.mark.parametrize("name", ["", "absent/out.txt"])
def test_what_cannot_be_written_is_found_beforehand(target, name):
    require_writable(target, ValueError)
    with pytest.raises(ValueError, match="Cannot write"):
        require_writable(target.parent / name, ValueError)
    assert contents(target.parent) == {"out.txt": "earlier"}


def test_two_runs_with_one_output_each_write_a_whole_file(target):
    with open_output(target) as slow:
        slow.write("slow, ")
        with open_output(target) as quick:
            quick.write("quick")
        assert target.read_text() == "quick"
        slow.write("and whole")
    assert contents(target.parent) == {"out.txt": "slow, and whole"}


OUTCOMES = {
    "y": Response(answers={}, usage=Usage(), model="jev-1.14.0"),
    "-": errors.ServerError("The service is down."),
    "x": errors.TooLargeError("The row is too large."),
}


def count_letters(path):
    text = path.read_text()
    return Counts(text.count("y"), len(text) - text.count("y")) if set(text) <= set(OUTCOMES) else None


def run_into(path, letters, **options):
    """Write a letter for each row: y for an answer, - for an outage, and x for a row that is refused."""
    tally = Tally("row")
    with open_output(path, tally, count_letters, **options) as stream:
        for letter in letters:
            tally.add(OUTCOMES[letter])
            stream.write(letter)


@pytest.mark.parametrize(
    ("earlier", "new", "is_replaced"),
    [
        ("yyy", "y", True),
        ("yyy", "yy-", False),
        ("yy-", "y-y", True),
        ("yyy--", "yy-", False),
        ("yyy", "yxx", False),
        ("yyyx", "yx", True),
        ("unreadable", "y-", False),
        ("unreadable", "yx", True),
    ],
)
def test_a_result_is_replaced_unless_it_is_the_better_one(target, earlier, new, is_replaced):
    target.write_text(earlier)
    run_into(target, new)
    both = {"out.txt": earlier, "out.txt.partial": new}
    assert contents(target.parent) == ({"out.txt": new} if is_replaced else both)


@pytest.mark.parametrize("new", ["--", "xx"])
def test_a_run_with_no_answer_replaces_nothing_and_only_its_report_is_kept(target, new):
    run_into(target, new)
    assert contents(target.parent) == {"out.txt": "earlier"}
    run_into(target, new, is_report=True)
    assert contents(target.parent) == {"out.txt": "earlier", "out.txt.partial": new}


@pytest.mark.parametrize("name", ["out.txt.partial", "out.txt.3.partial"])
@pytest.mark.parametrize(
    ("left", "new", "is_kept"),
    [
        ("yy", "yy", False),
        ("yy", "yyx", False),
        ("yy", "y", True),
        ("yy", "---", True),
        ("y", "-yy", True),
        ("", "y-", False),
        ("unreadable", "y", False),
        ("unreadable", "yx", True),
    ],
)
def test_what_a_killed_run_left_stays_until_it_is_of_no_use(tmp_path, capsys, name, left, new, is_kept):
    (tmp_path / name).write_text(left)
    (tmp_path / "out.txt.old.partial").write_text("y")
    run_into(tmp_path / "out.txt", new)
    expected = {"out.txt": new, "out.txt.old.partial": "y"} | ({name: left} if is_kept else {})
    assert contents(tmp_path) == expected
    assert (name in capsys.readouterr().err) is is_kept


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with open_output(pipe) as stream:
            stream.write("rows")
        assert (reader.read(), pipe.is_fifo()) == ("rows", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_the_same_however_it_was_saved(encoding):
    assert read_text(io.BytesIO("café\r\nb\rc".encode(encoding)), ValueError) == "café\nb\nc"


def test_a_bad_byte_is_refused_with_its_line():
    with pytest.raises(ValueError, match="notes is not UTF-8 text, on line 3"):
        read_text(io.BytesIO("a\nb\ncafé\n".encode("cp1252")), ValueError, "notes")


@pytest.mark.parametrize(("size", "read"), [(0, 0), (2_500_000, 2_500_000), (4_000_000, 3_000_001)])
def test_reading_stops_one_byte_past_the_limit(size, read):
    assert len(read_bytes(io.BytesIO(bytes(size)), ValueError, limit=3_000_000)) == read
