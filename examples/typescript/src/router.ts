import { choice, noul, TypeSafeError, type TypeSafeClient } from "@typesafe-ai/sdk";

const questions = {
  urgent: noul("Does this need a reply today?"),
  team: choice("Which team should answer?", { billing: null, technical: null, sales: null }),
};

/** The queue that a support ticket belongs in. A person decides when Jev is unsure or cannot be asked. */
export async function route(client: TypeSafeClient, ticket: string): Promise<string> {
  try {
    const { answers } = await client.systemOne({ state: ticket, questions });
    if (answers.urgent.noul > 0.8) return "on call";
    if (answers.team.confidence < 0.5) return "a person";
    return answers.team.choice;
  } catch (error) {
    if (error instanceof TypeSafeError) return "a person";
    throw error;
  }
}
