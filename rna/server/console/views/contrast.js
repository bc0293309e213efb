// Two values side by side, with the words that differ marked and long stretches between folded.

import { h } from "../dom.js";
import { count, exact, shown } from "../format.js";

const ABSENT = "(absent)";
const CONTEXT = 60;
const MOST_COMPARISONS = 4e6;
const FIRST_SHOWN = 100;

/** For each list, whether each word is in their longest common subsequence. */
function shared(a, b) {
  const [left, right] = [a.map(() => false), b.map(() => false)];
  let [head, i, j] = [0, a.length, b.length];
  for (; head < Math.min(i, j) && a[head] === b[head]; head++) left[head] = right[head] = true;
  while (Math.min(i, j) > head && a[i - 1] === b[j - 1]) left[--i] = right[--j] = true;
  const [rows, columns] = [i - head, j - head];
  if (rows * columns > MOST_COMPARISONS) {
    // Too long to align, so a word counts as changed only if the other side lacks it altogether.
    const [inA, inB] = [new Set(a), new Set(b)];
    return [
      a.map((word, n) => left[n] || inB.has(word)),
      b.map((word, n) => right[n] || inA.has(word)),
    ];
  }
  const best = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
  for (i = rows - 1; i >= 0; i--)
    for (j = columns - 1; j >= 0; j--)
      best[i][j] =
        a[head + i] === b[head + j]
          ? best[i + 1][j + 1] + 1
          : Math.max(best[i + 1][j], best[i][j + 1]);
  for (i = j = 0; i < rows && j < columns;) {
    if (a[head + i] === b[head + j]) left[head + i++] = right[head + j++] = true;
    else if (best[i + 1][j] >= best[i][j + 1]) i++;
    else j++;
  }
  return [left, right];
}

function folded(text, before, after) {
  const [from, to] = [before ? CONTEXT : 0, text.length - (after ? CONTEXT : 0)];
  if (to - from < 2 * CONTEXT) return text;
  const onclick = () => button.replaceWith(text.slice(from, to));
  const button = h("button.link.fold", { onclick }, `… ${count(to - from)} characters …`);
  return [text.slice(0, from), button, text.slice(to)];
}

function markedWords(words, same, tag) {
  const runs = [];
  words.forEach((word, n) => {
    if (runs.at(-1)?.same === same[n]) runs.at(-1).text += word;
    else runs.push({ same: same[n], text: word });
  });
  const piece = ({ same, text }, n) =>
    same
      ? folded(text, n > 0 || runs.length === 1, n < runs.length - 1)
      : [h(tag, text.trimEnd()), text.slice(text.trimEnd().length)];
  return h("pre", runs.map(piece));
}

function contrast(first, second) {
  if (first === ABSENT || second === ABSENT)
    return [first, second].map((value, side) =>
      value === ABSENT
        ? h("pre.muted", ABSENT)
        : h("pre.scroll.short", h(side ? "ins" : "del", shown(value))),
    );
  // As JSON where only the type, the spacing or an unseen character differs.
  const visible = (value) => shown(value).replace(/[\s\p{Cf}]+/gu, "");
  const plain = typeof first === typeof second && visible(first) !== visible(second);
  const [a, b] = [first, second].map(
    (value) => (plain ? shown : exact)(value).match(/\S+\s*|\s+/g) ?? [],
  );
  const [left, right] = shared(a, b);
  return [markedWords(a, left, "del"), markedWords(b, right, "ins")];
}

/** Each difference under its path. `titles` head the two sides. */
export function differences(found, ...titles) {
  const row = ({ path, recorded, now }) => [
    h(".path.mono", path || "value"),
    ...contrast(recorded, now),
  ];
  const rest = found.slice(FIRST_SHOWN);
  const more = h(
    "button.path",
    { onclick: () => more.replaceWith(...rest.flatMap(row)) },
    `Show the other ${count(rest.length)}`,
  );
  return h(
    ".sides",
    titles.map((title) => h("h3", title)),
    found.slice(0, FIRST_SHOWN).map(row),
    rest.length > 0 && more,
  );
}
