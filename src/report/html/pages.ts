import { h } from "preact";
import { render } from "preact-render-to-string";
import type { Comparison, Result } from "../../result/schema.ts";
import { claimsText, comparisonText, resultText } from "../terminal.ts";

const view = { colour: false, width: 100 };
const page = (text: string): string => `<!doctype html><meta charset="utf-8">${render(h("pre", {}, text))}`;

export const resultPage = (result: Result): string => page(resultText(result, view));
export const comparisonPage = (comparison: Comparison): string => page(comparisonText(comparison, view));
export const indexPage = (runs: { link: string; result: Result }[]): string =>
  page(claimsText(runs.map(({ result }) => result), view));
