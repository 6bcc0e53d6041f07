// Writes TypeScript types for the running mock's two OpenAPI documents into generated/.
import { mkdir, writeFile } from "node:fs/promises";
import openapiTS, { astToString } from "openapi-typescript";

const documents = { service: "/openapi.json", control: "/_mock/openapi.json" };

await mkdir("generated", { recursive: true });
for (const [name, path] of Object.entries(documents)) {
  const reply = await fetch(process.env.TYPESAFE_MOCK_URL + path);
  const types = await openapiTS(await reply.json());
  await writeFile(`generated/${name}.ts`, astToString(types));
}
