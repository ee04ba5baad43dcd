import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { oneLine } from "../content/words.ts";

export interface View {
  colour: boolean;
  /** In columns. */
  width: number;
}

const CODES = { good: [32, 39], bad: [31, 39], unsure: [33, 39], bold: [1, 22], dim: [2, 22] } as const;
export type Style = keyof typeof CODES;

export function paint(text: string, style: Style | undefined, { colour }: View): string {
  return colour && style && text ? `\x1b[${CODES[style][0]}m${text}\x1b[${CODES[style][1]}m` : text;
}

/** Untrusted text as safe lines of at most `width` columns. */
export function wrap(text: string, width: number): string[] {
  return wrapAnsi(oneLine(text), Math.max(width, 2), { hard: true }).split("\n");
}

export function widest(lines: string[]): number {
  return lines.reduce((most, line) => Math.max(most, stringWidth(line)), 0);
}

/** Sets columns of lines beside each other, each padded to its width and followed by `gap` spaces. */
export function beside(columns: string[][], widths: number[], gap: number): string[] {
  const height = Math.max(...columns.map((lines) => lines.length));
  return Array.from({ length: height }, (_, line) =>
    columns.map((lines, column) => {
      const text = lines[line] ?? "";
      return text + " ".repeat(Math.max(0, widths[column] - stringWidth(text)) + gap);
    }).join("").trimEnd());
}
