"""A RAG service: FastAPI, a LangChain chain and a Chroma collection."""

from typing import Annotated

import chromadb
from fastapi import FastAPI, Header
from fastapi.responses import StreamingResponse
from langchain_chroma import Chroma
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from models import embeddings, model
from pydantic import BaseModel

from rna import Agent, Knowledge
from rna.rollout import migrate

client = chromadb.PersistentClient("chroma")
retriever = Chroma("handbook", embeddings, client=client).as_retriever(search_kwargs={"k": 2})
prompt = ChatPromptTemplate.from_template("{context}\n\nAnswer in one sentence: {question}")
chain = prompt | model | StrOutputParser()
app = FastAPI()
agent = Agent(tools=[Knowledge.from_chroma(client, "handbook", embedder=embeddings).as_tool()])


class Question(BaseModel):
    question: str


class Turn(BaseModel):
    message: str
    history: list[dict[str, str]] = []


class Answer(BaseModel):
    answer: str
    sources: list[str]


def respond(result):
    sources = {quote.source for claim in result.claims for quote in claim.citations}
    return Answer(answer=result.answer or "I don't know.", sources=sorted(sources))


@app.post("/ask")
@migrate("ask", agent, respond=respond, principal=lambda x_user: x_user)
def ask(body: Question, x_user: Annotated[str, Header()] = "anonymous") -> Answer:
    documents = retriever.invoke(body.question)
    context = "\n\n".join(document.page_content for document in documents)
    answer = chain.invoke({"context": context, "question": body.question})
    return Answer(answer=answer, sources=sorted({each.metadata["source"] for each in documents}))


@app.post("/chat")
@migrate("chat", agent, stream=StreamingResponse, principal=lambda x_user: x_user)
def chat(body: Turn, x_user: Annotated[str, Header()] = "anonymous") -> StreamingResponse:
    context = "\n\n".join(document.page_content for document in retriever.invoke(body.message))
    asked = prompt.format_messages(context=context, question=body.message)
    return StreamingResponse(chunk.text for chunk in model.stream([*body.history, *asked]))
