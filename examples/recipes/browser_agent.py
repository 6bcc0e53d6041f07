"""Let Jev operate a web page.

At each step, code lists the page's links, buttons and inputs, and Jev picks one of them. No answer is ever
used as a selector, so Jev can act only on the elements that it was offered.
"""

import shutil
import sys

from playwright.sync_api import ElementHandle, Page, sync_playwright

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
ACTIONS = {
    "CLICK": "Click the target.",
    "TYPE": "Type the given text into the target.",
}
ENDINGS = {
    "DONE": "The goal is reached.",
    "BLOCKED": "The goal cannot be reached from this page.",
}
MOST_OPTIONS = 255  # The limit for one Choice.

# JavaScript that describes an element, as in "input: Email address (holds reader@example.invalid)".
DESCRIBE = "e => `${e.localName}: ${e.ariaLabel ?? e.innerText} ${e.value ? `(holds ${e.value})` : ''}`"


def usable_elements(page: Page) -> dict[str, ElementHandle]:
    """The controls that a person could use, under short names such as "e0"."""
    controls = page.query_selector_all("a, button, input")
    usable = [control for control in controls if control.is_visible() and control.is_enabled()]
    return {f"e{number}": control for number, control in enumerate(usable[:MOST_OPTIONS])}


def questions_for(descriptions: dict[str, str]) -> dict[str, Choice[str]]:
    next_step = "What is the next step towards the goal?"
    if not descriptions:  # There is nothing to click or to type into.
        return {"operation": Choice(next_step, ENDINGS)}
    return {
        "operation": Choice(next_step, ACTIONS | ENDINGS),
        "target": Choice("Which element does the next step act on?", descriptions),
    }


def pursue(jev: JevClient, page: Page, goal: str, text: str, most_steps: int = 8) -> str:
    """Work towards the goal, and return "DONE" or "BLOCKED". `text` is what to type into an input."""
    for _ in range(most_steps):
        elements = usable_elements(page)
        descriptions = {name: element.evaluate(DESCRIBE) for name, element in elements.items()}
        state = {"goal": goal, "text": text, "page": page.inner_text("body"), "elements": descriptions}
        answers = jev.ask(state, questions_for(descriptions)).answers

        if answers["operation"].confidence < 0.5:
            return "BLOCKED"  # It is safer to stop than to guess.
        operation = answers["operation"].choice
        if operation in ENDINGS:
            return operation

        target = answers["target"].choice
        print(operation, repr(descriptions[target].strip()))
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
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.set_content(NEWSLETTER_PAGE)
        outcome = pursue(jev, page, "Subscribe to the newsletter.", "reader@example.invalid")
    print(outcome)
    return 0 if outcome == "DONE" else 1


if __name__ == "__main__":
    sys.exit(main())
