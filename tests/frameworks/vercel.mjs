// The same as agents.py, for the Vercel AI SDK. Usage: vercel.mjs STEPS EXPRESSION...
import { readFileSync, writeFileSync } from "node:fs";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, readUIMessageStream, stepCountIs, streamText, tool } from "ai";

const [steps, ...expressions] = process.argv.slice(2);
const text = "ROLE=main Review the files";
const messages = [{ role: "user", content: text }];
const read = tool({
  inputSchema: jsonSchema({ type: "object" }),
  execute: ({ path, last }) => readFileSync(path, "utf8").split("\n").slice(0, last).join("\n"),
});
const model = createOpenAICompatible({ name: "stub", baseURL: "http://127.0.0.1:8765/v1" })("stub");
const stream = streamText({ model, messages, tools: { read }, stopWhen: stepCountIs(Number(steps)) });

const uiMessages = [{ id: "1", role: "user", parts: [{ type: "text", text }] }];
for await (const reply of readUIMessageStream({ stream: stream.toUIMessageStream() })) uiMessages[1] = reply;
const result = { responseMessages: await stream.responseMessages };

for (const [number, expression] of expressions.entries()) {
  const save = new Function("messages", "result", "uiMessages", `return ${expression}`);
  writeFileSync(`../saved/${number}.json`, save(messages, result, uiMessages));
}
