"""Runs an agent that is built on a real framework, and saves in ../saved what each expression makes of its messages.

Usage: agents.py AGENT EXPRESSION... An expression sees the agent's variables, and the names that the manual imports.
"""

import asyncio
import dataclasses
import json
import shutil
import sys
from pathlib import Path

BASE = "http://127.0.0.1:8765"
CLIENT = {"base_url": f"{BASE}/v1", "api_key": "dummy"}
PROMPT = "ROLE=main Review the files"
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "last": {"type": "integer"}}}


def read(path: str, last: int) -> str:
    """Gives the first lines of a file."""
    return "".join(Path(path).read_text().splitlines(keepends=True)[:last])


def openai_chat():
    import openai

    messages = [{"role": "user", "content": PROMPT}]
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    while True:
        reply = openai.OpenAI(**CLIENT).chat.completions.create(model="stub", messages=messages, tools=tools)
        messages.append(reply.choices[0].message)
        if not messages[-1].tool_calls:
            return {"messages": messages}
        for call in reply.choices[0].message.tool_calls:
            text = read(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


def openai_responses():
    import openai

    messages = [{"role": "user", "content": PROMPT}]
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    while True:
        output = openai.OpenAI(**CLIENT).responses.create(model="stub", input=messages, tools=tools).output
        messages += output
        calls = [item for item in output if item.type == "function_call"]
        if not calls:
            return {"messages": messages}
        for call in calls:
            text = read(**json.loads(call.arguments))
            messages.append({"type": "function_call_output", "call_id": call.call_id, "output": text})


def anthropic_messages():
    import anthropic

    client = anthropic.Anthropic(base_url=BASE, api_key="dummy")
    messages = [{"role": "user", "content": PROMPT}]
    tools = [{"name": "read", "input_schema": SCHEMA}]
    while True:
        content = client.messages.create(model="stub", max_tokens=99, messages=messages, tools=tools).content
        messages.append({"role": "assistant", "content": content})
        calls = [block for block in content if block.type == "tool_use"]
        if not calls:
            return {"messages": messages}
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": read(**call.input)} for call in calls]
        messages.append({"role": "user", "content": results})


def openai_agents():
    import agents
    import openai

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("stub", openai.AsyncOpenAI(**CLIENT))
    agent = agents.Agent(name="reviewer", model=model, tools=[agents.function_tool(read)])
    return {"result": agents.Runner.run_sync(agent, PROMPT)}


def langgraph():
    from langchain_core.load import dumps
    from langchain_core.messages import messages_to_dict
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import create_react_agent

    @tool("read", response_format="content_and_artifact")
    def read_and_keep(path: str, last: int):
        """Gives the first lines of a file. The whole of it is an artifact, which is saved and not sent."""
        return read(path, last), Path(path).read_text()

    agent = create_react_agent(ChatOpenAI(model="stub", **CLIENT), [read_and_keep])
    messages = agent.invoke({"messages": [("user", PROMPT)]})["messages"]
    return {"messages": messages, "dumps": dumps, "messages_to_dict": messages_to_dict}


def pydantic():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel("stub", provider=OpenAIProvider(**CLIENT)), tools=[read])
    return {"result": agent.run_sync(PROMPT)}


def google():
    from google import genai

    client = genai.Client(api_key="dummy", http_options={"base_url": BASE})
    chat = client.chats.create(model="stub", config={"tools": [read]})
    chat.send_message(PROMPT)
    return {"chat": chat}


def claude_sdk():
    from claude_agent_sdk import ClaudeAgentOptions, query

    async def collect():
        options = ClaudeAgentOptions(cli_path=shutil.which("claude"), allowed_tools=["Read"])
        return [message async for message in query(prompt=PROMPT, options=options)]

    return {"messages": asyncio.run(collect())}


def traced(instrument, agent):
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrument(provider)
    agent()
    return {"spans": exporter.get_finished_spans(), "MessageToJson": MessageToJson, "encode_spans": encode_spans}


def gen_ai_spans():
    from pydantic_ai import Agent, InstrumentationSettings

    return traced(lambda provider: Agent.instrument_all(InstrumentationSettings(tracer_provider=provider)), pydantic)


def openinference_spans():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    return traced(lambda provider: OpenAIInstrumentor().instrument(tracer_provider=provider), openai_chat)


variables = globals()[sys.argv[1]]()
for expression in sys.argv[2:]:
    number = len(list(Path("../saved").iterdir()))
    Path(f"../saved/{number}.json").write_text(
        eval(expression, {"json": json, "dataclasses": dataclasses, **variables})
    )
