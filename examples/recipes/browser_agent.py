"""Drive a page. Code lists its elements, and Jev picks among them: an answer never becomes a selector."""

import shutil
from pathlib import Path

from playwright.sync_api import Error, Page, sync_playwright

from examples.shared import InputError, run
from typesafe_jev import Choice, JevClient

OPERATIONS = {
    "CLICK": "Click the target.",
    "TYPE": "Type the given text into the target.",
    "DONE": "The goal is reached.",
    "BLOCKED": "The goal cannot be reached from this page.",
}
DESCRIBE = "e => `${e.localName}: ${e.ariaLabel ?? e.innerText} ${e.value ? `(holds ${e.value})` : ''}`"


def pursue(jev: JevClient, page: Page, goal: str, text: str, most_steps: int = 8) -> str:
    for _ in range(most_steps):
        handles = [
            one
            for one in page.query_selector_all("a, button, input")
            if one.is_visible() and one.is_enabled()
        ]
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
    try:
        with JevClient() as jev, sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(Path(__file__).with_name("newsletter.html").resolve().as_uri())
            outcome = pursue(jev, page, "Subscribe to the newsletter.", "reader@example.invalid")
            print(outcome)
    except Error as error:
        raise InputError(f"Chromium failed; is it on PATH? {error.message.splitlines()[0]}") from None
    return int(outcome != "DONE")


if __name__ == "__main__":
    run(main)
