"""Reading and writing tables a row at a time: CSV, TSV and JSON Lines.

A CSV file does not say how to read it. People save tables with commas, semicolons or tabs, with titles above
the header, and with or without quotes. This package works that out. When two ways of reading a file both fit,
it refuses the file and names the flag that settles it, since a wrong guess would send the wrong text.

Three terms are used throughout:

- A *record* is what the csv module reads: one line, or several if a quoted cell has line breaks in it.
- The *header* is the record that names the columns. Its cells are *headings*. A record above it is a *title*,
  and a record below it is a *row*.
- A *layout* is one way to read a file: a separator, a header, and whether cells may be quoted.

| Module | Job |
|---|---|
| `reading` | `Table`, which is what the commands use. Start reading here |
| `source`, `records` | Bytes as lines, and lines as records |
| `layout`, `finding`, `rivals` | A layout, finding the layouts that fit a file, and choosing among them |
| `header`, `headerless` | Which record is the header, and noticing that there is none |
| `writing` | Writing rows |
"""
