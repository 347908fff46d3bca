// Afterword's mod for Claude Code. It runs the model, draws and relays, and Python decides everything:
// runtime/afterword/hosts/claude_code_mod.py is the other end. Without it, the ordinary hooks do the same work.

import type { EngineInterface, Register, Timer } from "claude-code";

type Fork = { prompt: string; seconds: number; ticket: unknown };
type Band = {
  line: string;
  mark: string;
  hint: string;
  buttons: { key: string | null; label: string; press: unknown }[];
};
type Orders = {
  line?: string;
  fork?: Fork;
  wake?: { seconds: number; ticket: unknown };
  band?: Band | null;
  skip?: string;
};

// As in hooks.json, so that a relay finds the same runtime and obeys the same opt-outs as a hook.
const RELAY = 'root="$1"; host=claude-code-mod; job=relay; . "$root/hooks/hook.sh"';
const RELAY_MS = 60_000;

let band: Band | null = null;
let reply = ""; // the agent's latest
let epoch = 0; // changes whenever a turn starts or ends, which outdates the answers that are on their way
let wake: Timer | undefined;
const skipped: string[] = [];

/** Tell Python what happened. A failure gives no orders, and Python notices at a later stop. */
async function relay($: EngineInterface, event: string, fields: object): Promise<Orders> {
  try {
    const expiresAt = (await $.session.usage()).promptCache?.expiresAt ?? 0;
    const told = {
      event,
      session: await $.session.id(),
      folder: await $.session.cwd(),
      project_folder: await $.session.root(),
      warm_seconds: Math.floor((expiresAt - (await $.clock.now())) / 1000),
      reply,
      skipped,
      ...fields,
    };
    const { stdout } = await $.process.run(["sh", "-c", RELAY, "sh", $.plugin.root], {
      stdin: JSON.stringify(told),
      env: { AI_AGENT: "" }, // the host sets it for all its children, and this one is no agent's
      timeoutMs: RELAY_MS,
    });
    return stdout ? JSON.parse(stdout) : {};
  } catch (error) {
    $.ui.log(`${event} was not relayed: ${error}`, { to: "debug" });
    return {};
  }
}

function draw($: EngineInterface, next: Band | null): void {
  band = next;
  $.ui.invalidate("ui.render");
}

function log($: EngineInterface, orders: Orders): void {
  for (const line of orders.line?.split("\n") ?? []) {
    if (line) $.ui.log(line.replace(/^Afterword:? /, "")); // the host puts our name first
  }
}

/** End what belonged to the pause between two turns. */
function moveOn($: EngineInterface): void {
  epoch += 1;
  wake?.cancel();
  if (band) draw($, null);
}

/** Relay an event and carry out the orders. `upTo` is the last row of the conversation that a fork may see. */
async function tell($: EngineInterface, event: string, fields: object, upTo?: string, asked = ""): Promise<void> {
  const began = epoch;
  const orders = await relay($, event, fields);
  log($, orders);
  if (began === epoch) {
    if (orders.band && !band) draw($, orders.band); // a question never changes under the person's finger
    if (orders.wake) {
      const { seconds, ticket } = orders.wake;
      wake = $.clock.after(seconds * 1000, () => tell($, "idle", { ticket }, upTo));
    }
  }
  if (orders.fork) {
    const prompt = asked ? `${asked}\n\n${orders.fork.prompt}` : orders.fork.prompt;
    const answer = await complete($, prompt, orders.fork.seconds, upTo);
    await tell($, "forked", { ticket: orders.fork.ticket, ...answer }, upTo, prompt);
  }
}

async function complete($: EngineInterface, prompt: string, seconds: number, upTo?: string): Promise<object> {
  try {
    const result = await $.model.complete({ from: { upTo }, prompt, timeoutMs: seconds * 1000 });
    if (result.isAnswered) return { usage: result.usage, content: result.content };
    return { usage: result.usage, failure: result.reason === "api-error" ? result.error : result.reason };
  } catch {
    return { failure: "there was nothing to fork" };
  }
}

async function press($: EngineInterface, pressed: unknown): Promise<void> {
  if (!band) return; // the key came twice
  const began = epoch;
  draw($, null);
  const orders = await relay($, "press", { pressed });
  log($, orders);
  if (orders.skip) skipped.push(orders.skip);
  if (began === epoch) draw($, orders.band ?? null);
}

export const register: Register = (on) => {
  on("classic.Stop", (_$, e, next) => {
    const marked = { ...e, afterword_can_fork: true };
    return next(marked);
  });

  on("turn.start", ($, e, next) => {
    if (band?.mark) skipped.push(band.mark); // the person passed it over
    moveOn($);
    return next(e);
  });

  on("turn.complete", async ($, e, next) => {
    let upTo: string | undefined;
    if (!e.agentId) {
      moveOn($);
      reply = e.answer;
      const rows = await $.session.messages({ last: 1 });
      upTo = Array.isArray(rows) ? rows[0]?.uuid : undefined;
    }
    $.clock.after(0, () => tell($, "turn_over", { usage: e.usage, subagent: e.agentId }, upTo));
    return next(e);
  });

  on("session.compact", (_$, e, next) => {
    wake?.cancel(); // the conversation that it would fork is about to go
    return next(e);
  });

  on("session.end", ($, e, next) => {
    moveOn($);
    return next(e);
  });

  on("command.run", { command: /^afterword:/ }, async ($, e, next) => {
    if (e.origin.kind !== "composer") return next(e);
    const { line } = await relay($, "command", { command: e.command, arguments: e.args });
    if (!line) return next(e);
    draw($, null);
    return { text: line, isTextDisplayOnly: true };
  });

  on("ui.render", { component: "AbovePrompt" }, ($, e, next) => {
    if (!band || e.props.hasSurvey || e.props.isWorking) return next(e);
    const { Box, Button, Text } = $.ui.resolve(e);
    return (
      <Box flexDirection="column">
        <Text>{band.line}</Text>
        <Box gap={2}>
          {band.buttons.map((button) => (
            <Button
              key={button.label}
              label={button.label}
              {...(button.key ? { hotkey: button.key, plain: true } : {})}
              onPress={() => press($, button.press)}
            />
          ))}
          <Text dimColor>{band.hint}</Text>
        </Box>
      </Box>
    );
  });
};
