"""Drive a page. Code lists its elements, and Jev picks among them: an answer never becomes a selector."""

import shutil
import sys

from playwright.sync_api import Page, sync_playwright

from typesafe_jev import Choice, JevClient

NEWSLETTER_PAGE = """
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Newsletter</title>
<a href="#offers">Offers</a>
<form onsubmit="this.outerHTML = '<p>You are subscribed.</p>'; return false">
  <input aria-label="Email address" type="email" required>
  <button>Subscribe</button>
</form>
</html>
"""
OPERATIONS = {
    "CLICK": "Click the target.",
    "TYPE": "Type the given text into the target.",
    "DONE": "The goal is reached.",
    "BLOCKED": "The goal cannot be reached from this page.",
}
DESCRIBE = "e => `${e.localName}: ${e.ariaLabel ?? e.innerText} ${e.value ? `(holds ${e.value})` : ''}`"


def pursue(jev: JevClient, page: Page, goal: str, text: str, most_steps: int = 8) -> str:
    for _ in range(most_steps):
        controls = page.query_selector_all("a, button, input")
        handles = [control for control in controls if control.is_visible() and control.is_enabled()]
        elements = {f"e{n}": handle for n, handle in enumerate(handles[:255])}
        described = {name: handle.evaluate(DESCRIBE) for name, handle in elements.items()}
        offered = {
            name: meaning for name, meaning in OPERATIONS.items() if elements or name in ("DONE", "BLOCKED")
        }
        questions = {"operation": Choice("What is the next step towards the goal?", offered)}
        if elements:
            questions["target"] = Choice("Which element does the next step act on?", described)
        state = {"goal": goal, "text": text, "page": page.inner_text("body"), "elements": described}
        answers = jev.ask(state, questions).answers

        operation = answers["operation"].choice if answers["operation"].confidence >= 0.5 else "BLOCKED"
        if operation in ("DONE", "BLOCKED"):
            return operation
        target = answers["target"].choice
        print(operation, repr(described[target].strip()))
        if operation == "CLICK":
            elements[target].click()
        elif elements[target].evaluate("e => e.localName") == "input":
            elements[target].fill(text)
    return "BLOCKED"


def main() -> int:
    chromium = shutil.which("chromium")
    if chromium is None:
        sys.exit("This recipe needs chromium on PATH.")
    with JevClient() as jev, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_content(NEWSLETTER_PAGE)
        outcome = pursue(jev, page, "Subscribe to the newsletter.", "reader@example.invalid")
    print(outcome)
    return int(outcome != "DONE")


if __name__ == "__main__":
    sys.exit(main())
