// @ts-nocheck: Claude Code's validator would check this against a mod's types. tests/check_mod.py checks it.
// Afterword for OpenCode. It only reports events and carries answers: runtime/afterword/hosts/opencode.py decides.
// OpenCode takes every export of this file for a plugin.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import { Bridge, isDisabled, type Message, mayHaveChecks, optOut, outline, resultOf, ROOT } from "../bridge.ts";
import { Conversation, latestTurn, MODE, textOf, usageOf } from "./conversation.ts";

const RECALL_WAIT = 2000; // what a tool call recalls later than this comes with the next result or prompt
const SKILLS = ["save-session", "preview-save", "capture-work"]; // OpenCode makes a command of each skill

const bridge = new Bridge("opencode"); // a server loads the plugin again for each folder

export default async function afterword({ client, directory }: PluginInput): Promise<Hooks> {
	if (isDisabled()) return { "chat.message": async ({ sessionID }) => optOut("opencode", sessionID) };
	const toast = (message: string, variant: "info" | "warning" = "info") =>
		void client.tui.showToast({ body: { title: "Afterword", message, variant, duration: 15_000 } }).catch(() => {});
	const { tools, commands, live, failure } = await bridge.ask({ event: "describe" });
	if (failure) return { "chat.message": async () => toast(failure, "warning") };
	const ours = (name: string) => tools.find((tool: Message) => tool.name === name);
	const conversations = new Map<string, Promise<Conversation>>();
	const commandNames = new Map(SKILLS.map(skill => [skill, skill]));

	/** A session starts for us when it is first used, because OpenCode reports no resume. */
	function conversationOf(id: string): Promise<Conversation> {
		const conversation = conversations.get(id) ?? start(id);
		conversations.set(id, conversation);
		return conversation;
	}

	async function start(id: string): Promise<Conversation> {
		const { data: session } = await client.session.get({ path: { id } });
		const parent = session?.parentID ? await conversationOf(session.parentID) : undefined;
		const conversation = new Conversation(id, parent?.root ?? parent, directory, bridge);
		const answer = await conversation.brief("resume");
		if (answer.failure ?? answer.notice) toast(answer.failure ?? answer.notice);
		return conversation;
	}

	/** For the person alone. A message stays on the screen, but one that comes in mid-turn would cost a model call. */
	async function show(conversation: Conversation, text: string, like: Message = {}): Promise<void> {
		if (MODE !== "tui") return console.error(text);
		if (conversation.isWorking) return toast(text);
		const body = { ...like, noReply: true, parts: [{ type: "text" as const, text, ignored: true }] };
		await client.session.prompt({ path: { id: conversation.id }, body });
	}

	/** The session's agent and model, which a message that did not name them would put back to the defaults. */
	function settingsOf(asked?: Message): Message {
		const { variant, ...model } = asked?.model ?? {};
		return asked ? { agent: asked.agent, model, variant } : {};
	}

	async function turnOf(id: string): Promise<ReturnType<typeof latestTurn>> {
		const { data } = await client.session.messages({ path: { id }, query: { limit: 200 } });
		return latestTurn(data ?? []);
	}

	async function stop(conversation: Conversation): Promise<void> {
		if (!conversation.isWorking || conversation.root) return;
		const { id, isCapturing: continued } = conversation;
		conversation.isWorking = conversation.isCapturing = false;
		const { asked, replies } = await turnOf(id);
		if (conversation.isWorking) return; // the person has already gone on
		if (continued) conversation.usage = usageOf(replies);
		const last = replies.at(-1);
		if (!last || last.info.error) {
			const name = last?.info.error.data?.statusCode === 429 ? "rate_limit" : "interrupted";
			return void (await conversation.send("stop_failed", { name }));
		}
		const text = textOf(last.parts).slice(-2000).toWellFormed();
		const planning = asked?.agent === "plan";
		const { brief, reminder, notice } = await conversation.send("stop", { text, continued, planning });
		if (notice) await show(conversation, notice, settingsOf(asked));
		if (!(brief ?? reminder) || conversation.isWorking) return;
		const metadata = { afterword: brief ? "capture" : "reminder" };
		const parts = [{ type: "text" as const, text: brief ?? reminder, synthetic: true, metadata }];
		await client.session.promptAsync({ path: { id }, body: { ...settingsOf(asked), parts } });
	}

	async function end(id: string): Promise<void> {
		const conversation = await conversations.get(id);
		conversations.delete(id);
		if (conversation && !conversation.root) await conversation.send("end");
	}

	async function call(tool: string, given: Message, sessionID: string): Promise<string> {
		const conversation = await conversationOf(sessionID);
		const gate = await conversation.send("before_tool", { tool, arguments: given });
		if (gate.verdict === "deny") throw new Error(gate.reason);
		return resultOf(await conversation.send("call", { tool, arguments: gate.arguments ?? given }));
	}

	return {
		async config(config: Message) {
			config.skills = { ...config.skills, paths: [...(config.skills?.paths ?? []), join(ROOT, "skills")] };
			config.command ??= {};
			for (const { name, spellings, description, body } of commands) {
				for (const spelling of spellings) {
					if (config.command[spelling] && config.command[spelling].template !== body) continue; // the user's own
					config.command[spelling] = { description, template: body };
					commandNames.set(spelling, name);
				}
			}
		},

		tool: Object.fromEntries(
			tools.map(({ name, description, schema }: Message) => {
				const execute = (given: Message, { sessionID }: Message) => call(name, given, sessionID);
				return [name, { description, args: schema.properties ?? {}, execute }];
			}),
		),

		// Without this, OpenCode marks every argument as required.
		async "tool.definition"({ toolID }, definition: Message) {
			if (ours(toolID)) definition.jsonSchema = ours(toolID).schema;
		},

		async "experimental.chat.system.transform"({ sessionID }, { system }) {
			if (!sessionID || system[0]?.startsWith("You are a title generator")) return;
			const { briefing } = await conversationOf(sessionID);
			if (briefing) system.push(briefing);
		},

		async "command.execute.before"({ command: spelling, sessionID, arguments: words }, { parts }: Message) {
			const name = commandNames.get(spelling);
			if (!name) return;
			const conversation = await conversationOf(sessionID);
			const answer = await conversation.send("command", { name, text: words });
			// Going ahead without an answer would let a preview write.
			const reply = answer.failure ?? answer.reply;
			if (reply) {
				await show(conversation, reply, settingsOf((await turnOf(sessionID)).asked));
				throw new Error("Afterword has answered this command."); // the only way to keep it from the model
			}
			for (const part of parts) if (part.type === "text") part.synthetic = true;
			parts.unshift({ type: "text", text: `/${spelling} ${words}`.trim(), metadata: { afterword: "command" } });
		},

		async "chat.message"({ sessionID }, { message, parts }: Message) {
			if (parts.every((part: Message) => part.ignored)) return;
			const conversation = await conversationOf(sessionID);
			const kind = parts[0].metadata?.afterword;
			conversation.isWorking = true;
			conversation.isCapturing = kind === "capture";
			if (!kind && !conversation.root) {
				const typed = textOf(parts);
				const { notice } = typed ? await conversation.send("prompt", { text: typed }) : { notice: "" };
				if (notice) toast(notice);
			}
			const text = conversation.takeContext();
			// Parts are read back in the order of their ids.
			const id = `${parts.map((part: Message) => part.id).sort().at(-1)}0`;
			if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
		},

		async "tool.execute.before"({ tool, sessionID }, { args }) {
			const conversation = await conversationOf(sessionID);
			const session = conversation.root?.id ?? sessionID;
			if (ours(tool) || !(conversation.isGuarded || mayHaveChecks(live, session, args))) return;
			const answer = await conversation.send("before_tool", { tool, arguments: outline(args) });
			if (answer.notice) toast(answer.notice);
			if (answer.verdict === "deny") throw new Error(answer.reason);
		},

		async "tool.execute.after"({ tool, sessionID, args }, result) {
			if (ours(tool)) return;
			const conversation = await conversationOf(sessionID);
			const hasFailed = tool === "bash" && Boolean(result.metadata?.exit);
			const text = hasFailed ? result.output.slice(-20_000).toWellFormed() : "";
			const sent = conversation.send(hasFailed ? "tool_failed" : "after_tool", { tool, arguments: outline(args), text });
			// One of our skills needs its brief, and a preview its guard, before the model goes on.
			if (tool === "skill") await sent;
			else if (hasFailed || args?.filePath || args?.patchText || args?.command) await Promise.race([sent, sleep(RECALL_WAIT)]);
			if (typeof result?.output !== "string") return; // an MCP tool's result
			const context = conversation.takeContext();
			if (context) result.output += `\n\n${context}`;
		},

		// So that `afterword remember` in the agent's shell knows of a pause or a preview.
		async "shell.env"({ sessionID }, { env }) {
			if (sessionID) env.OPENCODE_SESSION_ID = (await conversationOf(sessionID)).root?.id ?? sessionID;
		},

		async event({ event: { type, properties } }: Message) {
			try {
				const known = conversations.get(properties?.sessionID);
				if (type === "session.idle" && known) await stop(await known);
				else if (type === "session.compacted" && known) await rebuild(known);
				else if (type === "session.deleted") await end(properties.info.id);
			} catch {
				// OpenCode is closing. It does not await this handler, so a rejection would go unhandled.
			}
		},

		async dispose() {
			await Promise.all([...conversations.keys()].map(end));
		},
	};

	/** Whatever asks for the conversation next waits until its briefing is rebuilt. */
	async function rebuild(known: Promise<Conversation>): Promise<void> {
		const conversation = await known;
		conversations.set(conversation.id, conversation.brief("compact").then(() => conversation));
	}
}
