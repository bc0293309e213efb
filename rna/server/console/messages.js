// The API's refusals, as a person in a browser needs them.

const BY_CODE = {
  unauthenticated: "Your key is wrong, expired or revoked. Sign in again.",
  not_found: "It does not exist, or your key cannot see it. Check the link.",
  too_large: "That is too much to send. Shorten it.",
  internal: "The server failed. Try again, or ask whoever runs it to look at its log.",
  unavailable: "The server cannot reach something that it needs. Try again shortly.",
};
const SCOPES = {
  "episodes:run": "chat and run episodes",
  "episodes:read": "read episodes",
  "escalations:decide": "decide and label",
};
// A command, a flag, a Python call or an environment variable.
const FOR_PROGRAMMERS = /: rna \w|(^|\s)--[a-z]|\w\(\w+=|\bRNA_[A-Z]/;

export const lacking = (scope) =>
  `Your key may not ${SCOPES[scope]}. Ask whoever gave it to you for the scope ${scope}.`;

export function forPeople(code, detail) {
  if (Object.hasOwn(BY_CODE, code)) return BY_CODE[code];
  const scope = detail.match(/^This needs the scope (\S+?),? /)?.[1];
  if (Object.hasOwn(SCOPES, scope)) return lacking(scope);
  // What went wrong comes first. The advice after it may be meant for a shell.
  const [fault, ...advice] = detail.split(/(?<=\.) (?=[A-Z])/);
  const useful = advice.filter((each) => !FOR_PROGRAMMERS.test(each));
  return [fault.replace(/(^|; )(body|query|path)\./g, "$1"), ...useful].join(" ");
}
