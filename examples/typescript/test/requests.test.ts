import { expect, test } from "vitest";
import { route } from "../src/router.js";
import { mockJev } from "./mock.js";

test.concurrent.for(["Please help.", "Où est ma facture ?", 'Two lines\nand a "quote"'])(
  "the ticket %j is sent once, as it was written",
  async (ticket, context) => {
    const { client, control } = await mockJev(context);
    await route(client, ticket);

    const { requests } = await control("GET", "requests?question=urgent&status=200");
    expect(requests).toMatchObject([{ state: ticket }]);
  },
);

test("a reset empties the log and brings the scenario back", async (context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { question: "team", answer: "sales" });
  await route(client, "Please help.");

  await control("POST", "reset");
  expect((await control("GET", "requests")).count).toBe(0);
  expect(await route(client, "Please help.")).toBe("technical");
});
