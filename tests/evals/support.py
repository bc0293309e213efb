"""An agent that works by word overlap, so that each stage can be broken on purpose."""

from rna import Agent, Passage, Plan, Step, tool
from rna.contracts.claims import Citation, Claim, Draft
from rna.testing import FixedEvaluator
from rna.text.english.words import coverage

DOCUMENTS = {
    "leave": "Annual leave for staff: 25 days",
    "interns": "Annual leave for interns: 10 days",
    "hotel": "Hotel limit in London: 180 pounds",
    "parking": "Parking permits expire after: 25 days",
}
LEAVE = "What is the annual leave for staff?"


def searching(documents=DOCUMENTS, name="search", hidden=()):
    async def search(query: str, k: int = 3) -> list[Passage]:
        if "explode" in query:
            raise RuntimeError("the index is down")
        ranked = sorted(documents.items(), key=lambda item: -coverage(query, item[1]))
        return [Passage(source=s, text=t, score=0.5) for s, t in ranked if s not in hidden][:k]

    return tool(search, name=name)


class Searches:
    async def plan(self, request, context):
        said = [each.text for each in request.memory if each.role == "user"]
        query = said[-1] if said and " it" in request.question else request.question
        return Plan(
            steps=[] if request.done else [Step(id="s", tool="search", args={"query": query})]
        )


class Reads:
    """Answers with what follows the colon in the passage at one position, or in a memory."""

    def __init__(self, position=0, credulous=False):
        self.position, self.credulous = position, credulous

    async def reason(self, request, context):
        item = request.evidence[min(self.position, len(request.evidence) - 1)]
        claims = [each.text for each in request.memory if each.role == "claim"]
        text = claims[-1] if claims and self.credulous else item.text
        if not coverage(request.question, text):
            return Draft(missing="nothing is about that")
        claim = Claim(text=text, citations=[Citation(evidence=item.id, quote=item.text)])
        return Draft(answer=text.partition(": ")[2], claims=[claim])


def agent_on(store, *, score=1.0, **options):
    defaults = {"planner": Searches(), "reasoner": Reads(), "tools": [searching()]}
    return Agent(**{**defaults, "evaluator": FixedEvaluator(score), **options}, store=store)


def application():
    return agent_on(None)


def worse():
    return agent_on(None, reasoner=Reads(1))
