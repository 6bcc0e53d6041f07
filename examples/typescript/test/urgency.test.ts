import { expect, test } from "vitest";
import { route } from "../src/router.js";
import { mockJev } from "./mock.js";

test("an outage goes to whoever is on call", async (context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { question: "urgent", state: "is down", answer: 0.95 });

  expect(await route(client, "The site is down.")).toBe("on call");
});

// These run at the same time and give one question different answers, which a shared mock could not do.
test.concurrent.for([
  { urgent: 0, queue: "technical" },
  { urgent: 0.5, queue: "technical" },
  { urgent: 0.8, queue: "technical" },
  { urgent: 0.81, queue: "on call" },
  { urgent: 0.9, queue: "on call" },
  { urgent: 1, queue: "on call" },
])("an urgency of $urgent leads to $queue", async ({ urgent, queue }, context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { question: "urgent", answer: urgent });

  expect(await route(client, "Please help.")).toBe(queue);
});
