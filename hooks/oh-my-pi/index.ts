// @ts-nocheck: Claude Code's validator would check this against a mod's types. tests/check_mod.py checks it.
// Afterword for Oh-My-Pi. It only reports events and carries answers: runtime/afterword/hosts/oh_my_pi.py decides.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import { Bridge, isDisabled, type Message, mayHaveChecks, optOut, outline, resultOf } from "../bridge.ts";

/** A main session, which its subagents report under. */
type Root = { session: string; folder: string; transcript?: string; mode: string };

const ANSWER_WAIT = 25_000; // the host gives a handler 30 s
const RECALL_WAIT = 500; // what a tool call recalls later than this comes with the next result or prompt

// The host loads an extension again for each subagent.
type Shared = { bridge: Bridge; roots: Map<string | undefined, Root>; latest?: Root };
const globals = globalThis as { afterwordShared?: Shared };
globals.afterwordShared ??= { bridge: new Bridge("oh-my-pi"), roots: new Map() };
const shared = globals.afterwordShared;

export default async function afterword(pi: ExtensionAPI): Promise<void> {
	if (isDisabled()) return pi.on("before_agent_start", (_, ctx) => optOut("oh-my-pi", ctx.sessionManager.getSessionId()));
	const { tools, commands, live, failure } = await shared.bridge.ask({ event: "describe" });
	if (failure) return pi.on("session_start", (_, ctx) => ctx.ui.notify(failure, "warning"));
	const isOurs = (name: string) => tools.some((tool: Message) => tool.name === name);

	let root: Root | undefined;
	let subagent = "";
	let briefing = "";
	let pending: string[] = []; // for the model, at the next chance
	let isGuarded = false;
	let ownPrompt = ""; // a brief or a command of ours that the host has yet to deliver
	let isContinuing = false; // the host will start the next turn, and not the person
	let isDisplaced = false; // our offer has not reached the model
	let hasStopped = false;
	let onAgentStart = () => {};

	async function send(ctx: ExtensionContext, event: string, fields: Message = {}): Promise<Message> {
		if (!root) return {};
		// At the end of a session, the host may already be in the next one's folder.
		if (event !== "end" && !subagent) root.folder = ctx.cwd;
		const request = { event, ...root, subagent, displaced: isDisplaced, ...fields };
		const answer = await shared.bridge.ask(request);
		if (event !== "call") isGuarded = Boolean(answer.guarded) && !subagent;
		if (answer.context) pending.push(answer.context);
		if (answer.notice) ctx.ui.notify(answer.notice, "info");
		return answer;
	}

	async function start(ctx: ExtensionContext): Promise<void> {
		const sessions = ctx.sessionManager;
		const entries = sessions.getEntries();
		const { parentSession: parent, timestamp: began = "" } = sessions.getHeader() ?? {};
		if (root?.session !== sessions.getSessionId() && !subagent) await send(ctx, "end");
		[briefing, pending, ownPrompt, isContinuing, isDisplaced] = ["", [], "", false, false];

		if (entries.some(entry => entry.type === "session_init")) {
			subagent = sessions.getSessionId();
			root = shared.roots.get(parent) ?? shared.latest;
			await send(ctx, "subagent_start");
			briefing = pending.splice(0).join("\n\n");
			return;
		}
		const transcript = sessions.getSessionFile();
		root = shared.latest = { session: sessions.getSessionId(), folder: ctx.cwd, transcript, mode: ctx.mode };
		shared.roots.set(transcript, root);
		const last = entries.findLast(entry => entry.type === "message");
		const source = !last ? "startup" : parent && last.timestamp <= began ? "fork" : "resume";
		// The parent is an id, or a file that is named `<time>_<id>.jsonl`.
		const answer = await send(ctx, "start", { name: source, parent: parent?.replace(/^.*_|\.jsonl$/g, "") });
		briefing = answer.briefing ?? "";
		if (answer.failure) ctx.ui.notify(answer.failure, "warning");
	}

	for (const event of ["session_start", "session_switch", "session_branch"] as const) {
		pi.on(event as "session_start", (_, ctx) => start(ctx));
	}

	// Claude Code's copy of the plugin may list the same commands. Ours are the ones that run.
	pi.on("session_start", (_, ctx) => ctx.ui.addAutocompleteProvider?.(withoutRepeats));

	// A handler for session_before_compact would turn off the host's background compaction.
	pi.on("session_compact", async (_, ctx) => {
		if (subagent) return;
		const rebuilt = (await send(ctx, "start", { name: "compact" })).briefing ?? briefing;
		if (rebuilt !== briefing) briefing = rebuilt; // else the host gets the very same string
	});

	pi.on("session_shutdown", async (_, ctx) => {
		if (!subagent) await send(ctx, "end");
	});

	pi.on("input", () => {
		isContinuing = false;
	});

	pi.on("before_agent_start", async ({ prompt, systemPrompt }, ctx) => {
		if (prompt === ownPrompt) isDisplaced = false;
		else if (!isContinuing && !subagent) await send(ctx, "prompt", { text: prompt.toWellFormed() });
		const content = pending.splice(0).join("\n\n");
		return {
			systemPrompt: briefing ? [...systemPrompt, briefing] : undefined,
			message: content ? { customType: "afterword", content, display: false, attribution: "agent" } : undefined,
		};
	});

	pi.on("agent_start", () => {
		[ownPrompt, isContinuing, hasStopped] = ["", false, false];
		onAgentStart();
	});

	pi.on("tool_call", async ({ toolName, toolCallId: call, input }, ctx) => {
		if (!root || isOurs(toolName) || !(isGuarded || mayHaveChecks(live, root.session, input))) return;
		const { verdict, reason } = await send(ctx, "before_tool", { tool: toolName, call, arguments: outline(input) });
		if (verdict === "deny") return { block: true, reason };
		if (verdict === "ask" && !(await ctx.ui.confirm("Afterword", reason, { timeout: ANSWER_WAIT }))) {
			return { block: true, reason: "The user did not allow this call. Keep to their rule." };
		}
	});

	pi.on("tool_result", async ({ toolName, toolCallId: call, input, content, isError }, ctx) => {
		if (isOurs(toolName)) return;
		const text = isError ? textOf(content).slice(-20_000).toWellFormed() : "";
		const fields = { tool: toolName, call, arguments: outline(input), text };
		const sent = send(ctx, isError ? "tool_failed" : "after_tool", fields);
		// One of our skills needs its brief, and a preview its guard, before the model goes on.
		if (String(input.path).startsWith("skill://")) await sent;
		else if (isError || input.path || input.paths || input.command) await Promise.race([sent, sleep(RECALL_WAIT)]);
		if (!pending.length) return;
		return { content: [...content, { type: "text", text: pending.splice(0).join("\n\n") }], isError };
	});

	pi.on("session_stop", async ({ last_assistant_message: last, stop_hook_active }: Message, ctx) => {
		if (last?.stopReason === "error") return;
		hasStopped = true;
		const mode = ctx.sessionManager.getBranch().findLast(entry => entry.type === "mode_change");
		const { brief, reminder } = await send(ctx, "stop", {
			text: textOf(last?.content ?? []).slice(-2000).toWellFormed(),
			continued: stop_hook_active,
			planning: mode?.mode === "plan",
			busy: Boolean(ctx.getAsyncJobSnapshot()?.running.length),
		});
		[ownPrompt, isDisplaced] = [brief ?? reminder ?? "", Boolean(brief)];
		if (ownPrompt) return { continue: true, additionalContext: ownPrompt };
	});

	pi.on("agent_end", async ({ messages, willContinue }, ctx) => {
		isContinuing = Boolean(willContinue);
		if (willContinue || hasStopped || subagent) return;
		// The turn was interrupted or failed, and no stop has been reported.
		const last: Message | undefined = messages.findLast(message => message.role === "assistant");
		await send(ctx, "stop_failed", { name: last?.errorStatus === 429 ? "rate_limit" : "interrupted" });
	});

	for (const tool of tools) {
		pi.registerTool({
			name: tool.name,
			label: tool.name,
			description: tool.description,
			parameters: tool.schema,
			loadMode: tool.always_loaded ? "essential" : "discoverable",
			approval: "read", // so that the host does not prompt; the two tools that need a person ask below
			strict: false,
			async execute(_id, given, signal, _onUpdate, ctx) {
				const asked = { tool: tool.name, ours: true, arguments: given };
				const gate = await send(ctx, "before_tool", asked);
				if (gate.verdict === "deny") throw new Error(gate.reason);
				if (gate.verdict === "ask" && !(await ctx.ui.confirm("Afterword", gate.reason, { signal }))) {
					throw new Error("The user said no. Nothing was changed.");
				}
				const reply = await send(ctx, "call", { ...asked, arguments: gate.arguments ?? given });
				return { content: [{ type: "text", text: resultOf(reply) }], details: undefined };
			},
		});
	}

	for (const command of commands) {
		for (const spelling of command.spellings) {
			pi.registerCommand(spelling, {
				description: command.description,
				async handler(words, ctx) {
					if (command.name !== "pause") await ctx.waitForIdle();
					const answer = await send(ctx, "command", { name: command.name, text: words });
					// Going ahead without an answer would let a preview write.
					const reply = answer.failure ?? answer.reply;
					if (reply) return ctx.hasUI ? ctx.ui.notify(reply, "info") : console.error(reply);
					pending.push(command.body.replace("$ARGUMENTS", () => words));
					ownPrompt = `/${spelling} ${words}`.trim();
					const started = new Promise<void>(resolve => (onAgentStart = resolve));
					pi.sendUserMessage(ownPrompt);
					if (ctx.hasUI) return;
					// Print mode exits when this handler returns. A prompt that the host refuses starts nothing.
					await Promise.race([started, new Promise(resolve => ctx.setTimeout(resolve, 30_000))]);
					await ctx.waitForIdle();
				},
			});
		}
	}
}

function withoutRepeats<Provider extends Message>(provider: Provider): Provider {
	async function getSuggestions(...position: unknown[]): Promise<Message | null> {
		const found = await provider.getSuggestions(...position);
		const isKept = ({ value }: Message, place: number, items: Message[]) =>
			!value.startsWith("afterword:") || items.findIndex(item => item.value === value) === place;
		return found && { ...found, items: found.items.filter(isKept) };
	}
	return new Proxy(provider, {
		get(target, name: string) {
			const member = target[name];
			return name === "getSuggestions" ? getSuggestions : typeof member === "function" ? member.bind(target) : member;
		},
	});
}

function textOf(blocks: Message[]): string {
	return blocks.flatMap(block => block.text ?? []).join("\n");
}
