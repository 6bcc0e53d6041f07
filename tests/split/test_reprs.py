"""A notebook stores the repr of what it shows, so that is short and holds none of the user's data."""

from mockserver import MockJev
from typesafe_jev import Each, Noul, Text, plan, plan_many

QUESTIONS = {"urgent": Noul("Is it urgent?")}
ROW = {"text": "The site is down.", "salary": "private"}


def text_of(row):
    return row["text"]


def test_a_plan_shows_counts_and_no_row():
    planned = plan_many([ROW] * 300, QUESTIONS, state=text_of)
    assert repr(planned) == f"Plan(requests=300, parts=300, skipped=0, tokens={planned.tokens})"
    assert "private" not in repr(planned.requests)


def test_a_request_says_where_its_part_lies():
    assert "part=Text(lines 1 to 1)" in repr(plan(Text("Hello"), QUESTIONS).requests[0])


def test_a_result_is_short_and_shows_no_unsent_column():
    mock = MockJev()
    mock.when(question="hits.2999").fail("firewall")
    questions = {"hits": Each("Does this passage answer the question in the ticket?", range(3000))}
    with mock.client() as jev:
        result = jev.ask_split(ROW, questions, state=text_of, allow_partial=True)
    assert "unjudged=1" in repr(result)
    for shown in map(repr, (result, result.parts[0], result.unjudged[0])):
        assert len(shown) < 2500
        assert "private" not in shown
