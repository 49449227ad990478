// Puts OpenCode's tool calls under Handraise's rules. COMMAND, above, is the hook.
import { spawn } from "node:child_process";

const RELAY = COMMAND.includes("--relay");

export const Handraise = async ({ client, directory }) => {
  const parents = new Map(); // a subagent's session belongs to its parent's run
  const calls = new Map();
  const lastText = new Map();
  const running = new Set();
  const rootOf = (session) => (parents.has(session) ? rootOf(parents.get(session)) : session);

  // Rejects unless the hook ends well, so that a hook that cannot start stops the call.
  const hook = (event, session, fields, id) =>
    new Promise((resolve, reject) => {
      const child = spawn(COMMAND[0], COMMAND.slice(1), { cwd: directory, stdio: ["pipe", "pipe", "ignore"] });
      const entry = { child, session, id, event };
      const chunks = [];
      const fail = () => reject(new Error("The Handraise hook did not run, so nobody has approved this."));
      running.add(entry);
      child.stdout.on("data", (chunk) => chunks.push(chunk));
      child.stdin.on("error", () => {});
      child.on("error", fail);
      child.on("close", (code) => {
        running.delete(entry);
        if (code !== 0) return fail();
        try {
          resolve(JSON.parse(Buffer.concat(chunks).toString() || "{}"));
        } catch {
          fail();
        }
      });
      const input = { hook_event_name: event, session_id: rootOf(session), cwd: directory, ...fields };
      child.stdin.end(JSON.stringify(input));
    });

  const withdraw = (isMeant) => {
    for (const each of running) if (isMeant(each)) each.child.kill();
  };
  // The client that a plugin gets has no methods for these routes.
  const post = (url, body) => client._client.post({ url, body, headers: { "Content-Type": "application/json" } });

  const relayed = async ({ type, properties: about }) => {
    if (type === "permission.asked") {
      const call = calls.get(about.tool?.callID) ?? { tool_name: about.permission, tool_input: about.metadata };
      const description = `${about.permission}: ${about.patterns.join(", ")}`;
      const fields = { tool_name: call.tool_name, tool_input: { ...call.tool_input, description } };
      const decision = (await hook("PermissionRequest", about.sessionID, fields, about.id)).hookSpecificOutput?.decision;
      if (!decision) return;
      const reply = decision.behavior === "allow" ? "once" : "reject";
      await post(`/permission/${about.id}/reply`, { reply, message: decision.message });
    } else if (type === "question.asked") {
      const fields = { tool_name: "AskUserQuestion", tool_input: { questions: about.questions } };
      const decision = (await hook("PermissionRequest", about.sessionID, fields, about.id)).hookSpecificOutput?.decision;
      if (!decision) return;
      const answers = about.questions.map((each) => [decision.updatedInput?.answers[each.question] ?? decision.message]);
      await post(`/question/${about.id}/reply`, { answers });
    } else if (["permission.replied", "question.replied", "question.rejected"].includes(type)) {
      withdraw((each) => each.id === about.requestID);
    } else if (type === "message.part.updated" && about.part.type === "text") {
      lastText.set(about.part.sessionID, about.part.text);
    } else if (type === "session.idle" && !parents.has(about.sessionID)) {
      const said = await hook("Stop", about.sessionID, { last_assistant_message: lastText.get(about.sessionID) });
      if (!said.reason) return;
      await client.session.promptAsync({ path: { id: about.sessionID }, body: { parts: [{ type: "text", text: said.reason }] } });
    }
  };

  return {
    // `hook install` wrote this rule, which denies every tool unless this plugin has loaded.
    config: async (config) => void delete config.permission?.["***"],
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const fields = { tool_name: tool, tool_input: args };
      const said = (await hook("PreToolUse", sessionID, fields)).hookSpecificOutput ?? {};
      if (said.permissionDecision === "deny") throw new Error(said.permissionDecisionReason);
      calls.set(callID, { ...fields, note: said.additionalContext });
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const note = calls.get(callID)?.note;
      calls.delete(callID);
      const tool_response = { output: result?.output, exit: result?.metadata?.exit };
      if (RELAY) await hook("PostToolUse", sessionID, { tool_name: tool, tool_input: args, tool_response }).catch(() => {});
      if (note && typeof result?.output === "string") result.output += `\n\n${note}`;
      else if (note) result?.content?.push({ type: "text", text: note });
    },
    "chat.message": async ({ sessionID }) => withdraw((each) => each.session === sessionID && each.event === "Stop"),
    event: async ({ event }) => {
      const about = event.properties;
      if (event.type === "session.created" && about.info.parentID) parents.set(about.info.id, about.info.parentID);
      if (event.type === "session.idle") withdraw((each) => each.session === about.sessionID);
      // Not awaited, since a card may wait for hours. On a failure the terminal still decides.
      if (RELAY) relayed(event).catch(() => {});
    },
  };
};
