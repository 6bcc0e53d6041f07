import { expect, test } from "vitest";
import { route } from "../src/router.js";
import { mockJev } from "./mock.js";

test.concurrent.for([
  "overloaded",
  "out_of_credit",
  "bad_key",
  "reset",
  { status: 504, body: "Gateway Timeout" },
])("a person steps in after %j", async (fail, context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { fail });

  expect(await route(client, "Please help.")).toBe("a person");
});

test.concurrent.for(["overloaded", "rate_limited"])("one %s is retried", async (fail, context) => {
  const { client, control } = await mockJev(context);
  await control("POST", "rules", { fail, times: 1 });

  expect(await route(client, "Please help.")).toBe("technical");
  expect((await control("GET", "requests")).count).toBe(2);
});
