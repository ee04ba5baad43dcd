import type { Result } from "../../../result/schema.ts";
import { gateFindings, rowFindings } from "../../content/comparison.ts";
import { claimFindings, tally, warningFindings } from "../../content/findings.ts";
import { inForce, workload } from "../../content/workload.ts";
import { bullets, el, findingList, link } from "../elements.ts";
import type { Section } from "../frame.ts";

/** Each claim's verdict, the gate's, any warning, and the load that they are about. */
export function answer(result: Result): Section {
  const { claims, comparison } = result;
  const overrides = inForce(result);
  return {
    id: "answer",
    title: result.capacity ? "The test" : "The answer",
    body: [
      claims.length > 0 && el("p.quiet", tally(claims)),
      findingList([...claimFindings(result), ...warningFindings(result)]),
      comparison && [
        el("h3", "Against the baseline"),
        findingList([...gateFindings(comparison), ...rowFindings(comparison)]),
        el("p", link("comparison.html", "The full comparison")),
      ],
      el("h3", "What was run"),
      bullets(workload(result)),
      overrides.length > 0 && [el("h3", "What was really in force"), bullets(overrides)],
    ],
  };
}
