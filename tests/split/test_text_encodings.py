import io

import pytest

from typesafe_jev import Diff, InvalidRequestError, Text

LETTER = "Hello,\r\nGrüße aus Köln\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read(encoding):
    assert Text.read(io.BytesIO(LETTER.encode(encoding))).text == "Hello,\nGrüße aus Köln\n"


def test_a_file_that_was_opened_as_text_is_read():
    assert Text.read(io.StringIO(LETTER)) == Text(LETTER)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(LETTER.encode("cp1252"), "is not UTF-8 text, on line 2"), ("Hi".encode("utf-16-le"), "has a NUL")],
)
def test_another_encoding_is_refused_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "letter.txt"
    path.write_bytes(content)
    with pytest.raises(InvalidRequestError, match=f"letter.txt {cause}"):
        Text.read(path)
    with pytest.raises(InvalidRequestError, match=cause):
        Text(content)


def test_a_diff_may_mix_encodings():
    def new_file(encoding):
        return f"--- /dev/null\n+++ b/{encoding}\n@@ -0,0 +1 @@\n+Köln\n".encode(encoding)

    diff = Diff.parse(new_file("utf-8") + new_file("cp1252"))
    assert [line.text for line in diff.lines] == ["Köln", "K\ufffdln"]
