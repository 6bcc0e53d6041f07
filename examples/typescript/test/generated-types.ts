// `npm run types` compiles this file. It shows the types that are generated from the OpenAPI documents.
import type { components as Control } from "../generated/control.js";
import type { components as Service } from "../generated/service.js";

type Rule = Control["schemas"]["AnswerRule" | "SequenceRule" | "FaultRule"];

export const rules: Rule[] = [
  { question: "urgent", answer: 0.95 },
  { state: { "customer.plan": "free" }, sequence: ["sales", "billing"] },
  { fail: { status: 504, body: "Gateway Timeout", headers: { "retry-after": "1" } }, times: 1 },
  // @ts-expect-error: no fault has this name.
  { fail: "overload" },
];

export const request: Service["schemas"]["SystemOneRequest"] = {
  model: "jev-latest",
  state: { subject: "Please help." },
  questions: { urgent: { type: "noul", instructions: "Does this need a reply today?" } },
};

export function probabilityOfYes(response: Service["schemas"]["SystemOneResponse"]): number | undefined {
  const answer = response.answers.urgent;
  return answer.type === "noul" ? answer.noul : undefined;
}
