// Each round's plan as a graph, with how its steps ended.

import { h, svg } from "../../dom.js";
import { exact, plural } from "../../format.js";
import { card, tone } from "../../parts.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [184, 48, 44, 10];

function references(value) {
  if (value === null || typeof value !== "object") return [];
  return typeof value.$ref === "string" ? [value.$ref] : Object.values(value).flatMap(references);
}

const needs = (step) => [...new Set([...(step.after ?? []), ...references(step.args ?? {})])];

/** The plan that ran in each round: the last draft, unless its check found problems. */
function rounds(events) {
  const found = new Map();
  for (const { depth, kind, address, result } of events) {
    const [, round, part] =
      (depth === 0 && address.match(/^(.*plan\.\d+)\/(draft|problems)\.\d+$/)) || [];
    if (part === "draft" && kind === "seam" && result?.steps) found.set(round, result.steps);
    if (part === "problems" && result?.length) found.delete(round);
  }
  return [...found];
}

/** Each step stands one column after the last that it needs. */
function layout(steps) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const places = new Map();
  const filled = [];
  const place = (step) => {
    if (!places.has(step.id)) {
      places.set(step.id, { column: 0, x: 0, y: 0 }); // ends a cycle in a plan that was never checked
      const earlier = needs(step).filter((id) => byId.has(id));
      const column = Math.max(-1, ...earlier.map((id) => place(byId.get(id)).column)) + 1;
      const row = (filled[column] = (filled[column] ?? -1) + 1);
      places.set(step.id, { column, x: column * (WIDTH + ACROSS), y: row * (HEIGHT + DOWN) });
    }
    return places.get(step.id);
  };
  steps.forEach(place);
  const size = {
    width: filled.length * (WIDTH + ACROSS) - ACROSS,
    height: (Math.max(...filled) + 1) * (HEIGHT + DOWN) - DOWN,
  };
  return { places, size };
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
  const bend = ACROSS / 2;
  return svg("path", {
    d: `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}m-5 -4l5 4l-5 4`,
  });
}

function graph(round, steps, report, open) {
  const { places, size } = layout(steps);
  const edges = steps.flatMap((step) =>
    needs(step)
      .filter((id) => places.has(id))
      .map((id) => edge(places.get(id), places.get(step.id))),
  );
  const nodes = steps.map((step) => {
    const own = report.steps.find((each) => each.address === `${round}/step.${step.id}`);
    const state =
      own?.state ?? (["running", "escalated"].includes(report.status) ? "waiting" : "not run");
    const { x, y } = places.get(step.id);
    const style = { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
    return h(
      `button.node.${tone(state)}`,
      { style, title: exact(step.args ?? {}), disabled: !own, onclick: () => open(own.call) },
      h("strong.line.mono", step.tool),
      h("span.line", `${step.id} · ${state.replace("_", " ")}`),
    );
  });
  const style = { width: `${size.width}px`, height: `${size.height}px` };
  return h(
    ".body.wide",
    h(".graph", { style }, svg("svg", { ...size, "aria-hidden": "true" }, edges), nodes),
  );
}

export function plans(report, open) {
  const all = rounds(report.events).filter(([, steps]) => steps.length);
  return all.map(([round, steps]) =>
    card(
      all.length > 1 ? `Plan, round ${round.match(/\d+$/)[0]}` : "Plan",
      plural(steps.length, "step"),
      graph(round, steps, report, open),
    ),
  );
}
