import process from "node:process";
import { createLogUpdate } from "log-update";
import { lagged } from "../analysis/bottleneck.ts";
import type { Observer, Outlook } from "../experiment/observer.ts";
import { formatCount, formatMetric, formatTime } from "../metrics/format.ts";
import type { Round } from "../result/round.ts";
import type { Result } from "../result/schema.ts";
import { FATES } from "../result/stories.ts";
import type { Progress } from "../round/context.ts";
import { postponeEnd } from "./interrupt.ts";
import { frame, type LiveState, plainLine } from "./live/frame.ts";
import { RoundSeries } from "./live/series.ts";
import { tell } from "./output.ts";
import { savedRounds } from "./show.ts";

/** Milliseconds between redraws, and between lines where there is no terminal to redraw. */
const REDRAW_EVERY = 250;
const PLAIN_EVERY = 8000;

/** Standard error, which on a terminal that was given no size says that it has 0 columns and rows. */
const SCREEN = {
  isTTY: true,
  write: (text: string): boolean => process.stderr.write(text),
  get columns(): number {
    return process.stderr.columns || 80;
  },
  get rows(): number {
    return process.stderr.rows || 24;
  },
};

function roundLine(label: string, round: Round): string {
  const { metrics, elapsed } = round;
  const lag = lagged(round) ? `, sendLag.p99 ${formatMetric("sendLag.p99", metrics["sendLag.p99"])}` : "";
  const survivors = metrics.lost || metrics.undrained ? " of the completed" : "";
  const others = (["parked", ...FATES] as const).filter((name) => metrics[name]).map((name) =>
    `, ${formatCount(metrics[name]!)} ${name}`
  ).join("");
  const tail = metrics["latency.p99"] === null
    ? ""
    : `, p99${survivors} ${formatMetric("latency.p99", metrics["latency.p99"])}`;
  return `${label}: ${formatCount(metrics.completed!)} of ${
    formatCount(metrics.expected!)
  } completed${others}${tail}${lag} (${formatTime(elapsed)}${round.conditions.cutShort ? ", cut short" : ""})`;
}

/** Shows a run on standard error: a live view on a terminal, plain lines otherwise. */
export class ProgressView implements Observer {
  readonly #live = process.stderr.isTTY && process.env.TERM !== "dumb"
    ? createLogUpdate(SCREEN as NodeJS.WriteStream, { showCursor: true })
    : null;
  readonly wantsLatencies = this.#live !== null;
  readonly keeping = postponeEnd;
  /** The result as it is on disk. */
  lastSaved: Result | null = null;
  #saved = "Nothing was saved.";
  #state: Omit<LiveState, "now" | "steps"> = { label: "", progress: null, outlook: null, since: 0 };
  #series = new RoundSeries();
  #faultsTold = 0;
  #lastLineAt = -Infinity;
  #timer: ReturnType<typeof setInterval> | null = null;

  readonly whatIsSaved = (): string => this.#saved;

  /** Takes the view off the screen until there is more to show. */
  readonly clear = (): void => {
    if (this.#timer !== null) clearInterval(this.#timer);
    this.#timer = null;
    this.#state.outlook = null;
    this.#live?.clear();
  };

  readonly say = (line: string): void => {
    this.#live?.clear();
    tell(line);
    this.#lastLineAt = performance.now();
  };

  doing(what: string): void {
    this.#show({ label: what, progress: null, since: performance.now() });
  }

  outlook(outlook: Outlook): void {
    this.#state.outlook = outlook;
  }

  begun(): void {
    this.#series = new RoundSeries();
  }

  progress(label: string, progress: Progress): void {
    if (!this.#live) {
      for (const { told } of progress.faults.slice(this.#faultsTold)) this.say(`${label}: ${told}`);
      this.#faultsTold = progress.faults.length;
    }
    this.#series.add(progress);
    this.#show({ label, progress });
  }

  finished(label: string, round: Round): void {
    this.say(roundLine(label, round));
  }

  saved(folder: string, result: Result): void {
    this.lastSaved = result;
    this.#saved = savedRounds(folder, result);
  }

  #show(changes: Partial<LiveState>): void {
    Object.assign(this.#state, changes);
    if (this.#timer !== null) return;
    this.#timer = setInterval(() => this.#draw(), REDRAW_EVERY);
    this.#draw();
  }

  #draw(): void {
    const state = { ...this.#state, steps: this.#series.steps, now: performance.now() };
    if (this.#live) this.#live(frame(state, SCREEN));
    else if (state.now - this.#lastLineAt > PLAIN_EVERY) this.say(plainLine(state));
  }
}
