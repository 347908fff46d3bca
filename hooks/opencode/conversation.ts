// @ts-nocheck: Claude Code's validator would check this against a mod's types. tests/check_mod.py checks it.
// One of OpenCode's sessions, as Afterword follows it. A subagent's session reports under the one that started it.

import { isMainThread } from "node:worker_threads";
import type { Bridge, Message } from "../bridge.ts";

// The terminal UI runs its plugins in a worker. `opencode run`, `serve` and `acp` run them in the main thread.
// The desktop app's server is the one on Node. An `opencode run` in its agent's shell inherits the variable.
const IS_DESKTOP = process.env.OPENCODE_CLIENT === "desktop" && !process.versions.bun;
export const MODE = isMainThread && !IS_DESKTOP ? "headless" : "tui";

export class Conversation {
	briefing = "";
	isGuarded = false;
	isWorking = false; // a prompt has begun a turn, whose end has yet to be reported
	isCapturing = false; // our own prompt began that turn
	usage?: Message; // of the latest capture turn
	#pending: string[] = [];
	readonly id: string;
	readonly root?: Conversation;
	readonly folder: string;
	readonly bridge: Bridge;

	constructor(id: string, root: Conversation | undefined, folder: string, bridge: Bridge) {
		this.id = id;
		this.root = root;
		this.folder = folder;
		this.bridge = bridge;
	}

	async send(event: string, fields: Message = {}): Promise<Message> {
		const [session, subagent] = this.root ? [this.root.id, this.id] : [this.id, ""];
		const request = { event, session, subagent, folder: this.folder, mode: MODE, usage: this.usage, ...fields };
		const answer = await this.bridge.ask(request);
		if (event !== "call") this.isGuarded = Boolean(answer.guarded) && !this.root;
		if (answer.context) this.#pending.push(answer.context);
		return answer;
	}

	/** `source` is "resume" for a new session too: it gets the briefing that it has, or else its first. */
	async brief(source: "resume" | "compact"): Promise<Message> {
		if (this.root && source === "compact") return {};
		const answer = await this.send(this.root ? "subagent_start" : "start", { name: source });
		this.briefing = this.root ? this.takeContext() : (answer.briefing ?? this.briefing);
		return answer;
	}

	/** What the model has yet to be told. */
	takeContext(): string {
		return this.#pending.splice(0).join("\n\n");
	}
}

/** The latest turn: the message that began it, and the model's messages since. */
export function latestTurn(messages: Message[]): { asked?: Message; replies: Message[] } {
	const start = messages.findLastIndex(message => message.info.role === "user");
	return { asked: messages[start]?.info, replies: messages.slice(start + 1) };
}

export function usageOf(replies: Message[]): Message {
	const sum = (count: (tokens: Message) => number) => replies.reduce((total, { info }) => total + count(info.tokens), 0);
	return {
		input_tokens: sum(tokens => tokens.input + tokens.cache.write),
		cached_tokens: sum(tokens => tokens.cache.read),
		output_tokens: sum(tokens => tokens.output + tokens.reasoning),
	};
}

/** What a person or the model wrote, without what OpenCode or a plugin added. */
export function textOf(parts: Message[]): string {
	const written = parts.filter(part => part.type === "text" && !part.synthetic && !part.ignored);
	return written.map(part => part.text).join("\n").toWellFormed();
}
