// The logic trace beside the evidence. Selecting a claim marks its quotes in their sources.

import { note } from "../address.js";
import { choose, h, put, reveal, whenShown } from "../dom.js";
import { exact, plural, shown, words } from "../format.js";
import { badge, card, chip, empty, notice } from "../parts.js";

export function conclusion({ status, answer, reply, reason, confidence, calibrated }, onward) {
  const failure = status === "failed" && notice("bad", "It failed. ", reason, onward);
  if (failure && !reply) return failure;
  const score =
    confidence !== null &&
    `Confidence ${confidence.toFixed(2)}, ${calibrated ? "calibrated" : "uncalibrated"}`;
  const text = reply ?? answer;
  const said = card(
    reply ? "Reply" : answer === null ? "No answer" : "Answer",
    // Without an answer, a turn's score is that of a draft which the user never saw.
    (!reply || answer !== null) && score,
    h(
      ".body",
      text !== null && h("p.answer.text", text),
      reason && !failure && h(text === null ? "p.text" : "p.text.muted", reason),
    ),
  );
  return [failure, said];
}

export function writes(actions) {
  const row = (action) =>
    h(
      ".entry",
      h(".spread", h("strong.mono", action.tool), badge(action.status)),
      h("pre.code", exact(action.args)),
      (action.reason || action.result !== null) &&
        h("p.text.muted", action.reason ?? shown(action.result)),
    );
  return actions.length > 0 && card("Actions", plural(actions.length, "write"), actions.map(row));
}

/** `text` with the citations' ranges marked. Offsets count code points, as Python does. */
export function marked(text, citations) {
  const characters = [...text];
  const slice = (from, to) => characters.slice(from, to).join("");
  const ranges = citations.map(({ start, end, quote }) => {
    if (start != null) return [start, end];
    const at = text.indexOf(quote); // an evaluator of the application's own may locate nothing
    const before = [...text.slice(0, at)].length;
    return at < 0 ? [0, 0] : [before, before + [...quote].length];
  });
  const pieces = [];
  let done = 0;
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    if (end <= done) continue;
    const from = Math.max(start, done);
    pieces.push(slice(done, from), h("mark", slice(from, end)));
    done = end;
  }
  return [...pieces, slice(done)];
}

/** Where in its source a passage stands. A section's path may begin with the title. */
export const placeOf = ({ title, section }) =>
  [!section?.startsWith(title) && title, section].filter(Boolean);

function sources(evidence, cited) {
  const items = evidence.map((item) => {
    const text = h("p.text", item.text);
    const place = placeOf(item);
    const about = [
      item.timestamp?.slice(0, 10),
      item.score !== null && `score ${item.score.toFixed(2)}`,
    ];
    const head = h(
      ".source",
      chip(item.id),
      h(
        "span.line",
        { title: [item.source, ...place].join(" › ") },
        h("strong", item.source),
        place.map((part) => h("span.muted", ` › ${part}`)),
      ),
      h("span.muted.small", [cited.has(item.id) && "cited", ...about].filter(Boolean).join(" · ")),
    );
    return { item, text, element: h("article.entry", { "data-evidence": item.id }, head, text) };
  });
  const list = h(
    ".scroll",
    { tabindex: 0, role: "region", "aria-label": "Evidence" },
    items.map((each) => each.element),
  );
  const highlight = (citations, scroll) => {
    for (const { item, text, element } of items) {
      const own = citations.filter((citation) => citation.evidence === item.id);
      element.classList.toggle("quoted", own.length > 0);
      put(text, own.length ? marked(item.text, own) : item.text);
    }
    const first = list.querySelector("mark") ?? list.querySelector(".quoted");
    if (!scroll) return whenShown(() => reveal(list, first));
    const { top, bottom } = first?.getBoundingClientRect() ?? {};
    const frame = list.getBoundingClientRect();
    const seen = top >= Math.max(0, frame.top) && bottom <= Math.min(innerHeight, frame.bottom);
    if (!seen) first?.scrollIntoView({ block: "center" });
  };
  const body = evidence.length ? list : empty("No evidence was gathered");
  return { highlight, element: card("Evidence", evidence.length > 1 && "Best first", body) };
}

/** A claim's own citations, and those of the claims that it follows from. */
export function grounds(claim, claims, seen = new Set()) {
  if (!claim || seen.has(claim)) return [];
  seen.add(claim);
  const premises = claim.premises.map((id) => claims.find((each) => each.id === id));
  return [...claim.citations, ...premises.flatMap((each) => grounds(each, claims, seen))];
}

const quotes = (citations) =>
  citations.map((each) =>
    h("span.quote", chip(each.evidence), h("span.line", each.source ?? each.quote)),
  );

export const fault = (finding) =>
  h("span.fault.text", h("strong", `${words(finding.kind)}: `), finding.message);

function claimRow(claim, findings, evidence) {
  const found = ({ start, evidence: id, quote }) =>
    start !== null || evidence.some((item) => item.id === id && item.text.includes(quote));
  const unlocated = claim.verdict === "supported" ? [] : claim.citations.filter((c) => !found(c));
  return [
    h(
      "span.spread",
      h("span.text", h("span.id", claim.id), claim.text),
      claim.score === null
        ? chip("not scored")
        : badge(
            claim.verdict ?? "scored",
            `${words(claim.verdict ?? "scored")} ${claim.score.toFixed(2)}`,
          ),
    ),
    h(
      "span.under",
      quotes(claim.citations),
      claim.premises.length > 0 && h("span", `follows from ${claim.premises.join(", ")}`),
      claim.calculation && h("span.mono", claim.calculation),
      claim.model &&
        h("span", claim.model === "exact" ? "word for word" : `checked by ${claim.model}`),
    ),
    unlocated.map((each) => h("span.fault.text", h("strong", "Quote not located: "), each.quote)),
    findings.filter((each) => each.claim === claim.id).map(fault),
  ];
}

/** `before` and `after` go above and below the claims. */
export function trace(
  { claims = [], findings = [], conflicts = [], evidence },
  query,
  before,
  after,
) {
  const sides = conflicts.flatMap((conflict) => conflict.sides);
  const cited = new Set(
    [...claims, ...sides].flatMap((each) => each.citations.map((c) => c.evidence)),
  );
  const { highlight, element } = sources(evidence, cited);
  const choices = new Map();
  const pick = (id, scroll) => {
    const { button, citations } = choices.get(id);
    choose(
      [...choices.values()].map((each) => each.button),
      button,
    );
    highlight(citations, scroll);
  };
  const choice = (id, citations, content) => {
    const onclick = () => (note({ claim: id }), pick(id, true));
    const button = h("button.claim", { type: "button", "data-item": true, onclick }, content);
    choices.set(id, { button, citations });
    return button;
  };
  const general = findings.filter((each) => !claims.some((claim) => claim.id === each.claim));
  const listed =
    claims.length > 0 &&
    card(
      "Claims",
      "Select one to see its quote",
      claims.map((claim) =>
        choice(claim.id, grounds(claim, claims), claimRow(claim, findings, evidence)),
      ),
    );
  const disputed = conflicts.map((conflict, n) =>
    card(
      "Sources disagree",
      conflict.settled_by ? `Settled for the first by ${conflict.settled_by}` : "Unsettled",
      conflict.sides.map((side, m) =>
        choice(`side-${n + 1}-${m + 1}`, side.citations, [
          h("span.text", side.answer),
          h("span.under", quotes(side.citations)),
        ]),
      ),
    ),
  );
  if (choices.size)
    pick(choices.has(query.claim) ? query.claim : choices.keys().next().value, false);
  if (choices.has(query.claim)) whenShown(() => pick(query.claim, true));
  const faults = general.map((each) => notice("warn", `${words(each.kind)}. `, each.message));
  return h(".columns", h(".stack", before, faults, listed, disputed, after), h(".beside", element));
}
