import { isScalar, Lexer, LineCounter, parseAllDocuments, type ParsedNode, type YAMLError } from "yaml";
import { LIMITS } from "./limits.ts";
import type { Problems } from "./problems.ts";
import { shorten } from "./quote.ts";
import type { Origin } from "./tree.ts";

const CAUSES: Record<string, string> = {
  TAB_AS_INDENT: "a tab is used to indent: YAML allows only spaces",
  BLOCK_AS_IMPLICIT_KEY: 'a map cannot start here: check the indentation, and put text that holds ": " in quotes',
  RESOURCE_EXHAUSTION: `nested more than ${LIMITS.nesting} levels deep`,
};

/** Slips that the parser reports only by their effects. */
const SLIPS: [RegExp, string][] = [
  [/^```/m, "remove the ``` lines"],
  [/^ *\/\//m, "a comment starts with #, not //"],
  [/:\u00a0|^\u00a0/m, "replace the no-break spaces with plain ones"],
  [/[[,] *#/, "a # starts a comment unless it is in quotes"],
];

function explain({ code, message }: YAMLError, text: string): string {
  const slip = SLIPS.find(([sign]) => sign.test(text));
  return `${CAUSES[code] ?? `not valid YAML: ${shorten(message, 200)}`}${slip ? ` (${slip[1]})` : ""}`;
}

/** The one document of a text, null if it is empty, and the origin of any offset in it. */
export function parseYaml(
  source: string,
  originOf: (line: number) => Origin,
  problems: Problems,
): { contents: ParsedNode | null; at(offset: number): Origin } {
  // YAML counts a lone CR as a line break; the library would let a comment run on over it.
  const text = source.replace(/\r\n?/g, "\n");
  if (!new Lexer().lex(text).drop(LIMITS.tokens).next().done) {
    problems.stop(originOf(1), `too large: more than ${LIMITS.tokens} words and signs`);
  }
  const lineCounter = new LineCounter();
  const at = (offset: number): Origin => originOf(Math.max(1, lineCounter.linePos(offset).line));
  // The library's own search for repeated keys takes quadratic time.
  const documents = parseAllDocuments(text, { lineCounter, prettyErrors: false, uniqueKeys: false });
  // Errors after the first are mostly its echoes.
  const [error] = documents.flatMap(({ errors, warnings }) => errors.concat(warnings));
  if (error) problems.stop(at(error.pos[0]), explain(error, text));
  const [first, second] = documents.filter(({ contents }) =>
    contents && !(isScalar(contents) && contents.value === null)
  );
  if (second) problems.stop(at(second.range[0]), "a second YAML document starts here: give each scenario its own file");
  return { contents: first?.contents ?? null, at };
}
