import { z } from "zod";
import { scenarioSchema } from "./schema.ts";

/** The JSON Schema of a scenario file, for editors. */
export function scenarioJsonSchema(): z.core.JSONSchema.JSONSchema {
  const schema = z.toJSONSchema(scenarioSchema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    reused: "ref",
  });
  return { title: "Harrier scenario", ...schema };
}
