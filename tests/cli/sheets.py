"""Writing and reading the tables and sheets of `jev label` and `jev audit`."""

import csv


def write(name, rows, encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def read(name="labels.csv", **dialect):
    with open(name, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, **dialect))


def tickets(count=160):
    return [{"id": f"{n:04}", "text": f"{'=Fire' if n % 2 else 'Note'} à {n}"} for n in range(count)]


def filled(rows, column="urgent"):
    return [row | {column: "Yes" if "Fire" in row["text"] else "no"} for row in rows]
