"""An agent inside LangChain and LangGraph."""
