// @ts-nocheck: Claude Code's validator would check this against a mod's types. tests/check_mod.py checks it.
// Afterword's own process. It ends by itself when its input closes, so it does not outlive the host.
// The plugins for Oh-My-Pi and OpenCode share this file. They run on Bun, and OpenCode's desktop app on Node,
// which only strips types: so imports name their files in full, and nothing here may need compiling.

import { type ChildProcessByStdio, spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";

// biome-ignore lint/suspicious/noExplicitAny: Python owns these shapes, and checks them.
export type Message = Record<string, any>;
type Child = ChildProcessByStdio<Writable, Readable, null>;

const PATIENCE = 20_000; // Oh-My-Pi gives a handler 30 s, and blocks a tool call whose handler overruns
const LONGEST_TEXT = 200_000;
const MOST_ITEMS = 100;
const FAILED = { failure: "Afterword is not working. Run `afterword doctor`." };

export const ROOT = join(realpathSync(fileURLToPath(import.meta.url)), "..", "..");

export function isDisabled(): boolean {
	return !["", "0"].includes(process.env.AFTERWORD_DISABLE ?? "");
}

/** The shell handler marks a disabled session, so that no import brings it in, and does nothing else. */
export function optOut(host: string, session: string): void {
	const handler = 'root=$0; host=$1; job=event; . "$root/hooks/hook.sh"';
	spawnSync("/bin/sh", ["-c", handler, ROOT, host], { input: JSON.stringify({ session_id: session }) });
}

/** Whether a rule's check may apply. runtime/afterword/store/check_flags.py keeps these files. */
export function mayHaveChecks(live: string, session: string, call: unknown): boolean {
	try {
		const names = readFileSync(join(live, "checks"), "utf8").split("\n").filter(Boolean);
		const given = JSON.stringify(call) ?? "";
		return !existsSync(join(live, `${session}.unchecked`)) || names.some((name) => given.includes(name));
	} catch {
		return false;
	}
}

/** A tool's arguments, with each text cut to what is worth sending. */
export function outline(given: unknown): unknown {
	if (typeof given === "string") return given.slice(0, LONGEST_TEXT).toWellFormed();
	if (Array.isArray(given)) return given.slice(0, MOST_ITEMS).map(outline);
	if (!given || typeof given !== "object") return given;
	return Object.fromEntries(Object.entries(given).map(([name, value]) => [name, outline(value)]));
}

/** What a call of one of our tools gave. Throws if it failed, which is how both hosts are told. */
export function resultOf(reply: Message): string {
	const text = reply.failure ?? (typeof reply.result === "string" ? reply.result : JSON.stringify(reply.result));
	if (reply.failure || reply.is_error) throw new Error(text);
	return text;
}

export class Bridge {
	#host: string;
	#child?: Child;
	#waiting: ((reply: Message) => void)[] = [];
	#isOverdue = false;

	constructor(host: string) {
		this.#host = host;
	}

	/** Never rejects. A process that has died is replaced, and one that is overdue is not waited for again. */
	async ask(request: Message): Promise<Message> {
		if (this.#isOverdue) return FAILED;
		const { promise, resolve } = Promise.withResolvers<Message>();
		const timer = setTimeout(() => {
			this.#isOverdue = true;
			resolve(FAILED);
		}, PATIENCE);
		try {
			this.#child ??= this.#start();
			this.#child.stdin.write(`${JSON.stringify(request)}\n`);
			this.#waiting.push(resolve);
			return await promise;
		} catch {
			return FAILED;
		} finally {
			clearTimeout(timer);
		}
	}

	#start(): Child {
		// Detached, because Ctrl-C is for the host.
		const child = spawn("/bin/sh", [join(ROOT, "scripts", "afterword"), "bridge", this.#host], {
			cwd: "/",
			detached: true,
			stdio: ["pipe", "pipe", "ignore"],
		});
		const ended = () => {
			if (this.#child !== child) return;
			this.#child = undefined;
			this.#isOverdue = false;
			for (const resolve of this.#waiting.splice(0)) resolve(FAILED);
		};
		child.on("error", ended).on("close", ended);
		child.stdin.on("error", ended);
		createInterface({ input: child.stdout }).on("line", line => {
			if (this.#child !== child) return;
			this.#isOverdue = false;
			try {
				const reply = JSON.parse(line);
				this.#waiting.shift()?.(reply);
			} catch {
				// Not a reply. An exception here would end the host.
			}
		});
		for (const handle of [child, child.stdin, child.stdout]) (handle as { unref?(): void }).unref?.();
		return child;
	}
}
