"""Reports: `contents` says what is in them, `blocks` and `page` lay that out, and `charts` draws."""
