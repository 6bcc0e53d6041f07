"""One sheet, with several terminals and a spreadsheet at work on it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from typesafe_jev import Noul
from typesafe_jev.cli.label.sheet import Sheet
from typesafe_jev.support import files

STATES = {str(n): {"text": f"Ticket {n}"} for n in range(20)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def open_sheet(path):
    return lambda: Sheet(path, "id", {"urgent": Noul("Is it urgent?")}, STATES, "precision 90% wording 0")


def test_terminals_that_write_at_once_lose_no_label(open_sheet):
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda key: open_sheet().set_label(key, "urgent", "yes"), STATES))
    assert open_sheet().outcomes("urgent") == dict.fromkeys(STATES, 1)


def test_the_first_label_of_a_row_stands_and_an_undo_spares_a_correction(open_sheet, path):
    first = open_sheet()
    second = open_sheet()
    assert first.set_label("1", "urgent", "yes")
    assert not second.set_label("1", "urgent", "no")
    assert second.outcomes("urgent") == {"1": 1}
    path.write_text(path.read_text().replace(",yes,", ",no,"))
    first.take_back("1", "urgent")
    assert first.outcomes("urgent") == {"1": 0}


def test_labels_that_a_spreadsheet_saved_over_are_put_back(open_sheet, path):
    sheet = open_sheet()
    sheet.add_blank(["1", "2"])
    in_the_spreadsheet = path.read_text().replace("Ticket 2,", "Ticket 2,no")
    sheet.set_label("1", "urgent", "yes")
    sheet.set_label("3", "urgent", "yes")
    path.write_text(in_the_spreadsheet)
    sheet.restore_labels()
    assert open_sheet().outcomes("urgent") == {"1": 1, "2": 0, "3": 1}


def test_a_label_whose_write_was_interrupted_is_saved_on_the_way_out(open_sheet, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    sheet = open_sheet()
    monkeypatch.setattr(files.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sheet.set_label("1", "urgent", "yes")
    monkeypatch.undo()
    sheet.restore_labels()
    assert open_sheet().outcomes("urgent") == {"1": 1}


def test_a_save_in_the_middle_of_a_write_is_kept(open_sheet, path, monkeypatch):
    sheet = open_sheet()
    sheet.add_blank(["2"])
    saves = [path.read_text().replace("Ticket 2,", "Ticket 2,no")]
    monkeypatch.setattr(files.os, "fsync", lambda _: saves and path.write_text(saves.pop()))
    sheet.set_label("1", "urgent", "yes")
    assert open_sheet().outcomes("urgent") == {"1": 1, "2": 0}
