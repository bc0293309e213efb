from rna.contracts.plan import StepOutcome
from rna.contracts.tool import ToolSpec
from rna.tools.evidence import gather, pack

SPECS = {
    "search": ToolSpec(name="search", returns="passages", hints={"role": "search"}),
    "clock": ToolSpec(name="clock"),
}


def found(*texts, **args):
    result = [{"source": text[0], "text": text, "score": 0.5} for text in texts]
    return StepOutcome(
        step="s", round=1, tool="search", args=args, status="succeeded", result=result
    )


def order(*outcomes):
    return " ".join(item.text for item in gather(outcomes, SPECS))


def test_searches_take_turns_and_a_repeat_costs_no_turn():
    clock = StepOutcome(step="c", round=1, tool="clock", status="succeeded", result="noon")
    assert order(found("a", "b", "c"), found("a", "x", "y"), clock) == "noon a x b y c"


def test_a_lead_comes_after_the_best_direct_results_and_before_the_rest():
    leads = found("b", "x", "y", follow="a"), found("z", follow="b")
    assert order(found("a", "b", "c", "d", "e"), *leads) == "a b c x z d y e"


def test_a_part_of_a_passage_that_is_held_is_not_new_evidence_but_another_source_is():
    evidence = gather([found("a one. a two."), found("a two.", "b: a two.")], SPECS)
    assert [(item.id, item.text) for item in evidence] == [
        ("e1", "a one. a two."),
        ("e2", "b: a two."),
    ]


def test_packing_keeps_the_best_and_says_what_it_lost():
    evidence = gather([found(*(letter * 800 for letter in "abcd"))], SPECS)
    kept, lost = pack(evidence, 600)
    assert [item.text for item in kept[:2]] == ["a" * 800, "b" * 800]
    assert lost == {"e3": "cut", "e4": "dropped"}
