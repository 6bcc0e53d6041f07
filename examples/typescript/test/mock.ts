import { TypeSafeClient } from "@typesafe-ai/sdk";
import { expect, type TestContext } from "vitest";

async function call(method: string, url: string, body?: unknown): Promise<any> {
  const headers = { authorization: `Bearer ${process.env.TYPESAFE_API_KEY}` };
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** A private mock for one test. A miss or a misspelt rule in it fails that test. */
export async function mockJev({ onTestFinished }: TestContext) {
  const { url, api_key } = await call("POST", `${process.env.TYPESAFE_MOCK_URL}/_mock/instances`);
  onTestFinished(async () => expect((await call("DELETE", url)).problems).toEqual([]));
  return {
    client: new TypeSafeClient({ baseURL: url, apiKey: api_key, retry: { backoffInitialMs: 1 } }),
    control: (method: string, path: string, body?: unknown) => call(method, `${url}/_mock/${path}`, body),
  };
}
