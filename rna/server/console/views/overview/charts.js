// Column charts over periods of time. Each column leads to its episodes.

import { h } from "../../dom.js";
import { time } from "../../format.js";
import { card, empty } from "../../parts.js";

/** The least of 2, 4, 6, 8, 10, 20, 40… that holds `value`, so that its half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [2, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

/** `series` gives each name's part of a period's column, from the bottom up. */
export function chart({ title, trends, series, format, describe, href }) {
  const { periods, seconds } = trends;
  const parts = (period) => Object.entries(series).map(([name, value]) => [name, value(period)]);
  const most = Math.max(
    ...periods.map((period) => parts(period).reduce((sum, [, v]) => sum + v, 0)),
  );
  if (!(most > 0)) return card(title, null, empty("Nothing in this period"));
  const top = ceiling(most);
  const stamp = (period) => time(period.start).slice(5, seconds >= 86400 ? 10 : 16);
  const columns = periods.map((period) => {
    const drawn = parts(period).filter(([, value]) => value > 0);
    if (!drawn.length) return h("span.column");
    const label = `${stamp(period)}: ${describe(period)}`;
    const pieces = drawn.map(([name, value]) =>
      h("i", { "data-series": name, style: { height: `${(value / top) * 100}%` } }),
    );
    return h("a.column", { href: href(period), title: label, "aria-label": label }, pieces);
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(
    (share) => periods[Math.round(share * (periods.length - 1))],
  );
  const used = Object.keys(series).filter((name) =>
    periods.some((period) => series[name](period) > 0),
  );
  const legend =
    used.length > 1 &&
    h(
      ".legend",
      used.map((name) => h("span", h("i", { "data-series": name }), name)),
    );
  return card(
    title,
    legend,
    h(
      ".chart",
      h(
        ".scale",
        [top, top / 2, 0].map((value) => h("span", format(value))),
      ),
      h(".plot", columns),
      h(
        ".ticks",
        [...new Set(ticks)].map((period) => h("span", stamp(period))),
      ),
    ),
  );
}
