// Draws a chart as inline SVG, with its numbers in a table for those who cannot see it.

import { element, shape } from "./dom.js";

/** @import { Chart } from "./types.js" */

const [WIDTH, HEIGHT] = [340, 170];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, WIDTH - 4, 8, HEIGHT - 22];
const SHORT = new Intl.NumberFormat([], { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Chart} chart */
export function drawChart(chart) {
  const { title, source, labels, series } = chart;
  const ticks = ticksFor(series.flatMap(({ values }) => values.filter((value) => value !== null)));
  const [low, high, band] = [ticks[0], ticks[ticks.length - 1], (RIGHT - LEFT) / labels.length];
  /** @param {number} value */
  const y = (value) => BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP);
  /** @param {number} index */
  const x = (index) => LEFT + band * (index + 0.5);

  const grid = ticks.flatMap((tick) => [
    shape("line", { x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) }),
    shape("text", { x: LEFT - 6, y: y(tick) + 3, "text-anchor": "end" }, SHORT.format(tick)),
  ]);
  const last = labels.length - 1;
  const named = labels.length <= 4 ? [...labels.keys()] : [0, Math.round(last / 2), last];
  const axis = named.map((index) => {
    const anchor = labels.length <= 4 ? "middle" : ({ 0: "start", [last]: "end" }[index] ?? "middle");
    const label = labels[index].length > 12 ? `${labels[index].slice(0, 11)}…` : labels[index];
    return shape("text", { x: x(index), y: HEIGHT - 6, "text-anchor": anchor }, label);
  });
  const plots = series.map(({ name, values }, order) => {
    const width = (band * 0.8) / series.length;
    const marks = values.flatMap((value, index) => {
      if (value === null) return [];
      const tip = shape("title", {}, `${labels[index]}, ${name}: ${value}`);
      if (chart.kind === "line")
        return shape("circle", { cx: x(index), cy: y(value), r: Math.min(2.5, Math.max(1, band / 5)) }, tip);
      const left = x(index) - band * 0.4 + width * order;
      return shape("rect", { x: left, y: y(Math.max(value, 0)), width, height: Math.abs(y(value) - y(0)) }, tip);
    });
    // A missing number leaves a gap in its line.
    const steps = values.map((value, index) =>
      value === null ? "" : `${(values[index - 1] ?? null) === null ? "M" : "L"}${x(index)} ${y(value)}`,
    );
    const line = chart.kind === "line" ? [shape("path", { d: steps.join("") })] : [];
    return shape("g", { class: `series-${order}` }, ...line, ...marks);
  });

  const picture = shape(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    ...grid,
    ...axis,
    ...plots,
  );
  const legend = element(
    "p",
    { class: "legend" },
    ...series.map(({ name }, order) => element("span", { class: `series-${order}` }, name)),
  );
  const numbers = element(
    "details",
    {},
    element("summary", {}, "Numbers from ", element("code", {}, source)),
    table(chart),
  );
  return element("figure", {}, element("figcaption", {}, title), picture, legend, numbers);
}

/**
 * Round numbers that span zero and every value.
 * @param {number[]} values
 */
function ticksFor(values) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (most - least || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(Math.ceil(most / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}

/** @param {Chart} chart */
function table({ x, labels, series }) {
  const head = element("tr", {}, ...[x, ...series.map(({ name }) => name)].map((name) => element("th", {}, name)));
  const rows = labels.map((label, index) => {
    const cells = [label, ...series.map(({ values }) => String(values[index] ?? ""))];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  return element("table", { tabindex: 0 }, head, ...rows);
}
