import { type Cell, type Table, transpose } from "../content/blocks.ts";
import { oneLine } from "../content/words.ts";
import { sum } from "../../support/sum.ts";
import { beside, paint, type View, widest, wrap } from "./text.ts";

const GAP = 3;
/** A last column is wrapped down to this width before it is moved to a table of its own. */
const NARROWEST = 24;

const bracketed = ({ note }: Cell): string => note ? `(${note})` : "";

function cellLines(cell: Cell, width: number, stacked: boolean, view: View): string[] {
  const text = wrap(cell.text, width).map((line) => paint(line, cell.tone, view));
  if (!cell.note) return text;
  const note = wrap(bracketed(cell), width).map((line) => paint(line, "dim", view));
  const inline = `${text.join(" ")} ${note.join(" ")}`;
  return !stacked && widest([inline]) <= width ? [inline] : [...text, ...note];
}

function columnWidths({ head, rows }: Table, stacked: boolean, most: number): number[] {
  return head.map((title, column) => {
    const cells = rows.map((row) => row[column]);
    const texts = cells.flatMap((cell) => stacked ? [cell.text, bracketed(cell)] : [`${cell.text} ${bracketed(cell)}`]);
    return Math.min(most, widest([title, ...texts].map(oneLine)));
  });
}

/** The columns after the first, in groups that fit beside it. */
function groups(widths: number[], room: number): number[][] {
  const all: number[][] = [];
  let left = 0;
  for (let column = 1; column < widths.length; column++) {
    if (widths[column] + GAP > left) {
      all.push([0]);
      left = room - widths[0];
    }
    all[all.length - 1].push(column);
    left -= widths[column] + GAP;
  }
  return all;
}

/** Fits a table to the view by the first that is enough: notes under values, a row for each variant, several tables. */
export function tableLines(table: Table, view: View): string[] {
  const fitted = (stacked: boolean): number[] => {
    const widths = columnWidths(table, stacked, Math.floor((view.width - GAP) / 2));
    const left = view.width - sum(widths.slice(0, -1).map((width) => width + GAP));
    return left >= NARROWEST ? widths.with(-1, Math.min(left, columnWidths(table, stacked, left).at(-1) ?? 0)) : widths;
  };
  const fits = (stacked: boolean): boolean => groups(fitted(stacked), view.width).length === 1;
  if (table.byVariant && !fits(true)) return tableLines(transpose(table), view);
  const stacked = !fits(false) && fits(true);
  const widths = fitted(stacked);
  return groups(widths, view.width).flatMap((columns, group) => {
    const line = (lines: (column: number) => string[]): string[] =>
      beside(columns.map(lines), columns.map((column) => widths[column]), GAP);
    return [
      ...(group > 0 ? [""] : []),
      ...line((column) => wrap(table.head[column], widths[column]).map((text) => paint(text, "bold", view))),
      ...table.rows.flatMap((row) => line((column) => cellLines(row[column], widths[column], stacked, view))),
    ];
  });
}
