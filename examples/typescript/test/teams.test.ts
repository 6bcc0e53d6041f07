import { expect, test } from "vitest";
import { route } from "../src/router.js";
import { mockJev } from "./mock.js";

test.concurrent.for(["billing", "technical", "sales"])("a clear case goes to %s", async (team, context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { question: "team", answer: team });

  expect(await route(client, "Please help.")).toBe(team);
});

test("a close call goes to a person", async (context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { question: "team", answer: { billing: 0.45, sales: 0.45 } });

  expect(await route(client, "What does the larger plan cost?")).toBe("a person");
});

test("the scenario answers once the test's own rule is removed", async (context) => {
  const { client, control } = await mockJev(context);
  const { ids } = await control("POST", "rules", { question: "team", answer: "sales" });
  expect(await route(client, "Please help.")).toBe("sales");

  await control("DELETE", `rules/${ids[0]}`);
  expect(await route(client, "Please help.")).toBe("technical");
});
