import * as Plot from "@observablehq/plot";
import { formatTime } from "../../../metrics/format.ts";
import type { Result, Round } from "../../../result/schema.ts";
import { sum } from "../../../support/sum.ts";
import { hasRounds, isLowerBound } from "../../content/variants.ts";
import { counted } from "../../content/words.ts";
import { chart, figure, INK, QUIET, within } from "../charts/chart.ts";
import { faultKey, faultMarks } from "../charts/faults.ts";
import { elapsed } from "../charts/scales.ts";
import { averaged, staircase } from "../charts/steps.ts";
import { caption, type Html, keyed, legend } from "../elements.ts";
import { lastMoment, omissionNote, type Shown, shownRounds } from "../focus.ts";
import type { Section } from "../frame.ts";

/** Stretches drawn over all consumers of all variants, which bounds the size of the page. */
const MOST_STRETCHES = 4000;
/** With more consumers than this, lanes are thin and only some are numbered. */
const MOST_LABELLED = 12;

/** "100 messages, busy 4 s", over all of a consumer's lives. */
function totals({ workers }: Round, index: number): string {
  const lives = workers.filter((worker) => worker.role === "consumer" && worker.index === index);
  if (lives.length === 0 || lives.some((life) => life.completed === null || life.workTime === null)) return "";
  const total = (key: "completed" | "workTime"): number => sum(lives.map((life) => life[key] ?? 0));
  return `${counted(total("completed"), "message")}, busy ${formatTime(total("workTime"))}`;
}

function lanes({ variant, round, colour, which }: Shown, end: number, window: number): Html {
  const { timeline: { busy, step }, faults, metrics: { makespan } } = round;
  const labelled = busy.length <= MOST_LABELLED;
  const [height, top, bottom] = labelled ? [46, 0.44, 0.94] : [8, 0.12, 1];
  const queues = new Set(busy.map(({ subscription }) => subscription)).size;
  const rows = busy.map((lane, row) => ({ ...lane, top: row + top, bottom: row + bottom, label: row + 0.22 }));
  const outline = rows.flatMap((row) =>
    staircase(averaged(row.share, step, window))
      .map(([x, share]) => ({ x, y: row.bottom - Math.min(share, 1) * (bottom - top), z: row.index }))
  );
  const name = ({ index, subscription }: typeof rows[0]): string =>
    `consumer ${index}${queues > 1 ? ` (${subscription})` : ""}`;
  const finish = makespan === null ? [] : [makespan];
  const drawing = chart(`Each consumer's busy time: ${variant.name}`, "full", (width) => ({
    height: rows.length * height + 26,
    margin: 0,
    marginLeft: labelled ? 5 : 24,
    marginRight: 16,
    marginBottom: 26,
    x: elapsed(end, width),
    y: { domain: [rows.length, 0], axis: null },
    marks: [
      Plot.rect(rows, { x1: 0, x2: makespan ?? end, y1: "top", y2: "bottom", fill: "var(--rule)" }),
      Plot.line(outline, { x: "x", y: "y", z: "z", fill: colour, stroke: "none" }),
      rows.map((row) =>
        faultMarks(
          faults.filter(({ target, index }) => target === "broker" || (target === "consumer" && index === row.index)),
          end,
          { y1: () => row.top, y2: () => row.bottom },
        )
      ),
      Plot.ruleX(finish, { y1: top, y2: rows.length, stroke: INK, strokeDasharray: "2 3" }),
      labelled
        ? Plot.text(rows, {
          text: (row) => [name(row), totals(round, row.index)].filter(Boolean).join(": "),
          y: "label",
          frameAnchor: "left",
          ...within(width),
        })
        : Plot.text(rows.filter((_, row) => row % 4 === 0), {
          text: "index",
          y: "top",
          frameAnchor: "left",
          dx: -24,
          dy: 5,
          fill: QUIET,
        }),
    ],
  }));
  const floor = isLowerBound([round], "makespan") ? "≥ " : "";
  const done = makespan === null ? "" : `: last completion at ${floor}${formatTime(makespan)}`;
  return figure(keyed(colour, variant.name + done), which, drawing);
}

/** When each consumer worked and when it sat idle, on one scale of time. */
export function busyTime(result: Result): Section | null {
  if (!hasRounds(result)) return null;
  const shown = shownRounds(result).filter(({ round }) => round.timeline.busy.length > 0);
  const end = lastMoment(shown);
  const window = end * sum(shown.map(({ round }) => round.timeline.busy.length)) / MOST_STRETCHES;
  const shared = shown.some(({ variant }) => variant.settings.consumers.count > 1);
  return {
    id: "consumers",
    title: "Who did the work",
    body: shown.length === 0
      ? caption("No busy time to show: these consumers do no simulated work that Harrier can observe.")
      : [
        caption(
          "Each lane is one consumer: coloured while it works, grey while it is idle. The dotted line is the last completion.",
          shared && "When one lane is grey while another of its queue stays full, messages are waiting for a busy " +
              "consumer although a free one could take them, and the whole job waits for the fullest lane.",
          omissionNote(result),
        ),
        shown.some(({ round }) => round.faults.length > 0) && legend(faultKey()),
        shown.map((each) => lanes(each, end, window)),
      ],
  };
}
