import { stripVTControlCharacters } from "node:util";

const KEPT_CHARACTERS = 64 * 1024;
const QUOTED_LINES = 12;
const QUOTED_WIDTH = 240;

/** The end of a program's output, in bounded memory. */
export class LogTail {
  text = "";

  add(chunk: string): void {
    this.text = (this.text + chunk).slice(-KEPT_CHARACTERS);
  }

  /**
   * The lines that best explain a failure, indented, to follow a sentence; empty when there are none.
   * RabbitMQ names the cause under "BOOT FAILED" and then buries it under crash reports.
   */
  quote(): string {
    const lines = stripVTControlCharacters(this.text).split("\n")
      .map((line) => line.replace(/^\d{4}-\S+ \S+ \[\w+\] <[\d.]+>/, "").trim().slice(0, QUOTED_WIDTH))
      .filter((line) => /\w/.test(line));
    const cause = lines.indexOf("BOOT FAILED");
    const useful = cause < 0 ? lines.slice(-QUOTED_LINES) : lines.slice(cause, cause + QUOTED_LINES);
    if (useful.length === 0) return "";
    return " It said:" + [...new Set(useful)].map((line) => `\n  ${line}`).join("");
  }
}
