"""No command judges new lines whose letters were lost in decoding."""

import pytest

from tests.support import new_file

RUSSIAN = new_file("pay.py", ['print("Срочно")']).encode("cp1251")


@pytest.mark.parametrize(("command", "code"), [(["diff", "--noul", "Urgent?"], 2), (["slopcheck"], 3)])
def test_a_file_in_another_encoding_is_named_and_not_sent(jev, jev_mock, command, code):
    done = jev(*command, "-", stdin=RUSSIAN)
    assert (done.code, jev_mock.request_count) == (code, 0)
    assert "pay.py" in done.out + done.err
    assert "not UTF-8" in done.out + done.err


@pytest.mark.parametrize(
    "patch",
    [
        new_file("pay.py", ['BAD = "\ufffd"']).encode(),
        b'--- a/pay.py\n+++ b/pay.py\n@@ -1 +1 @@\n-name = "caf\xe9"\n+name = "caf\xc3\xa9"\n',
    ],
)
def test_new_lines_that_are_utf_8_are_judged(jev, patch):
    assert jev("diff", "-", "--noul", "Urgent?", stdin=patch).code == 0
