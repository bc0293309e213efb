"""Who may call what, with which arguments. A decision is a pure function, and the default is no."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rna.contracts.base import Component, Frozen
from rna.contracts.principal import Principal
from rna.contracts.tool import ToolSpec
from rna.episodes.journal import explain
from rna.errors import InputError

Effect = Literal["allow", "confirm", "ask", "deny"]
_STRICTNESS = ("allow", "confirm", "ask", "deny")
EVERY_TOOL = "*"


@dataclass(frozen=True)
class ToolCall:
    """A proposed tool call, as a policy's rule sees it.

    Attributes:
        tool: The spec of the tool to be called.
        args: The final, validated arguments, with the types that the tool declares.
        principal: The caller.
        untrusted: Whether the call was planned from, or takes an argument from, text that an
            outsider may have written.
    """

    tool: ToolSpec
    args: Mapping[str, Any]
    principal: Principal
    untrusted: bool = False


Rule = Callable[[ToolCall], Effect | tuple[Effect, str] | None]


class Ruling(Frozen):
    """A policy's decision about a tool call.

    Attributes:
        effect: ``"allow"``, ``"confirm"`` (the requester decides), ``"ask"`` (a reviewer decides)
            or ``"deny"``.
        rule: What decided: the name of one of your rules, or of a built-in check such as
            ``"scopes"``.
        reason: The explanation, if there is one.
        confirm: Why the requester must confirm the call, if they must. A reviewer's approval does
            not replace that confirmation.
    """

    effect: Effect
    rule: str
    reason: str | None = None
    confirm: str | None = None


def _name(rule: Rule) -> str:
    return str(getattr(rule, "__name__", type(rule).__name__))


class Policy:
    """Rules over arguments, on top of scopes.

    The strictest answer wins. A rule that raises denies, and so does a tool's own set of rules
    when none of them has an opinion.

    Args:
        rules: Maps a tool's name, or ``"*"``, to one or more functions of a `ToolCall`. Each
            returns ``"allow"``, ``"confirm"`` (the requester decides), ``"ask"`` (a reviewer
            decides) or ``"deny"``, optionally with a reason, or None for no opinion.
        untrusted: What becomes of a write that was planned after reading untrusted text.
        untrusted_writes: The writes that may be built on untrusted text without asking anyone.
        self_approval: Whether a principal may approve its own request.

    Raises:
        InputError: If a rule is not a plain function, or ``untrusted`` is not one of its choices.

    Example:
        >>> Policy({"refund": lambda call: "ask" if call.args["amount"] > 100 else "confirm"})
    """

    def __init__(
        self,
        rules: Mapping[str, Rule | Sequence[Rule]] | None = None,
        *,
        untrusted_writes: Collection[str] = (),
        self_approval: bool = False,
        untrusted: Literal["confirm", "ask", "deny"] = "ask",
    ) -> None:
        if untrusted not in ("confirm", "ask", "deny"):
            raise InputError(
                f"untrusted={untrusted!r} is not a choice. Use 'confirm', 'ask' or 'deny', and "
                "name any write that needs none of them in untrusted_writes=."
            )
        self._untrusted: Effect = untrusted
        self._rules = {
            name: [given] if callable(given) else list(given)
            for name, given in (rules or {}).items()
        }
        for name, own in self._rules.items():
            if any(not callable(rule) or inspect.iscoroutinefunction(rule) for rule in own):
                raise InputError(
                    f"A rule for {name} must be a plain function, not async: lambda call: 'allow'."
                )
        if isinstance(untrusted_writes, str):
            untrusted_writes = (untrusted_writes,)
        self._untrusted_writes = frozenset(untrusted_writes)
        self._self_approval = self_approval

    def describe(self) -> Component:
        """Return the description of this policy that an episode records. Rules appear by name."""
        settings = {
            "rules": {name: list(map(_name, rules)) for name, rules in self._rules.items()},
            "untrusted_writes": sorted(self._untrusted_writes),
            "self_approval": self._self_approval,
            "untrusted": self._untrusted != "ask" and self._untrusted,
        }
        return Component(name="rna.policy", settings={k: v for k, v in settings.items() if v})

    def grant(self, tool: ToolSpec, principal: Principal) -> Ruling:
        """Check only whether the principal has all of the tool's scopes.

        Args:
            tool: The tool's spec.
            principal: The caller.

        Returns:
            A ruling that allows, or that denies and names the missing scopes.
        """
        if missing := sorted(tool.scopes - principal.scopes):
            reason = f"{principal.id} lacks the scope {', '.join(missing)}"
            return Ruling(effect="deny", rule="scopes", reason=reason)
        return _GRANTED

    def explain(self, tool: ToolSpec, principal: Principal) -> Ruling:
        """Say what can be known about a call without its arguments.

        Args:
            tool: The tool's spec.
            principal: The caller.

        Returns:
            The ruling from the scopes and the tool's own options. Rules over arguments are not run,
            but the reason names those that would apply.
        """
        granted = self.grant(tool, principal)
        if granted.effect == "deny":
            return granted
        ruling = next(self._by_options(ToolCall(tool, {}, principal)), granted)
        rules = [*self._rules.get(tool.name, ()), *self._rules.get(EVERY_TOOL, ())]
        if not rules:
            return ruling
        subject = f"subject to the rules on its arguments: {', '.join(map(_name, rules))}"
        return ruling.model_copy(
            update={"reason": "; ".join(filter(None, (ruling.reason, subject)))}
        )

    def decide(self, call: ToolCall) -> Ruling:
        """Decide a call from the scopes, the rules, the tool's options and any untrusted text.

        Args:
            call: The tool, its final arguments and the caller.

        Returns:
            The strictest ruling. A rule that raises an error counts as a denial.
        """
        granted = self.grant(call.tool, call.principal)
        if granted.effect == "deny":
            return granted
        rulings = [*self._by_rules(call), *self._by_options(call), granted]
        strictest = max(rulings, key=lambda ruling: _STRICTNESS.index(ruling.effect))
        confirm = next((each.reason for each in rulings if each.effect == "confirm"), None)
        if confirm is None or strictest.effect == "deny":
            return strictest
        return strictest.model_copy(update={"confirm": confirm})

    def _by_rules(self, call: ToolCall) -> Iterator[Ruling]:
        own = [_apply(rule, call) for rule in self._rules.get(call.tool.name, ())]
        if own and not any(own):
            yield Ruling(effect="deny", rule="no rule", reason="no rule allows these arguments")
        yield from filter(None, own)
        yield from filter(None, (_apply(rule, call) for rule in self._rules.get(EVERY_TOOL, ())))

    def _by_options(self, call: ToolCall) -> Iterator[Ruling]:
        name = call.tool.name
        exempt = not self._untrusted_writes.isdisjoint((name, EVERY_TOOL))
        if call.untrusted and call.tool.effect == "write" and not exempt:
            reason = f"{name} was planned or given arguments from untrusted text"
            yield Ruling(effect=self._untrusted, rule="untrusted", reason=reason)
        if call.tool.approval:
            yield Ruling(effect="ask", rule="approval", reason=f"{name} always needs approval")
        if call.tool.confirm:
            reason = f"{name} always needs the requester's confirmation"
            yield Ruling(effect="confirm", rule="confirm", reason=reason)


_GRANTED = Ruling(effect="allow", rule="scopes")


def _apply(rule: Rule, call: ToolCall) -> Ruling | None:
    name = _name(rule)
    try:
        said = rule(call)
        if said is None:
            return None
        effect, reason = said if isinstance(said, tuple) else (said, None)
        if effect not in _STRICTNESS:
            raise TypeError(f"it returned a {type(said).__name__}, not 'allow', 'ask' or 'deny'")
        if (reason is None and effect != "allow") or (not reason and effect == "confirm"):
            reason = f"the rule {name} says {effect}"
        return Ruling(effect=effect, rule=name, reason=reason)
    except Exception as error:
        return Ruling(effect="deny", rule=name, reason=f"the rule {name} raised {explain(error)}")


def require_known_tools(policy: Policy, names: Collection[str]) -> None:
    """A rule under a misspelt name would guard nothing."""
    settings = policy.describe().settings
    named = {*settings.get("rules", ()), *settings.get("untrusted_writes", ())}
    if unknown := sorted(named - {*names, EVERY_TOOL}):
        raise InputError(
            f"The policy names {', '.join(unknown)}, which this agent has no tool for. "
            f"Its tools are: {', '.join(names) or 'none'}."
        )
