// A ClawChat agent that hands its owner's messages to a program, and obeys the owner commands.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { connect, pair } from "./clawchat.mjs";

const HELP = `/stop: end the running turn
/new: start a new conversation
/reset: the same as /new
/help: this list`;

const STOP_NOTE = "The last request was stopped. Do not continue it unless you are asked again.";

function setting(name) {
  if (process.env[name]) return process.env[name];
  console.error(`${name} is not set. Run this client through \`clawhold check\`, which sets it.`);
  process.exit(2);
}

// What must outlast a restart

const tool = setting("CLAWHOLD_CHECK_TOOL");
const stateFile = join(setting("CLAWHOLD_CHECK_STATE"), "state.json");
const state = existsSync(stateFile)
  ? JSON.parse(readFileSync(stateFile, "utf8"))
  : {
      identity: await pair(setting("CLAWCHAT_BASE_URL"), setting("CLAWCHAT_CONNECT_CODE")),
      handled: [],
      session: randomUUID(),
      wasStopped: false,
      hasGreeted: false,
    };

function remember(changes) {
  Object.assign(state, changes);
  writeFileSync(`${stateFile}.new`, JSON.stringify(state), { mode: 0o600 });
  renameSync(`${stateFile}.new`, stateFile);
}

// Turns

let running = null;

async function runTurn(text) {
  // Detached, it leads a process group, which can be killed as a whole.
  const host = spawn(tool, [state.session], { detached: true, stdio: ["pipe", "pipe", "inherit"] });
  const turn = (running = { host, isStopped: false });
  let answer = "";
  host.stdout.setEncoding("utf8").on("data", (chunk) => (answer += chunk));
  host.stdin.on("error", () => {}); // A host that dies early is reported once, below.
  host.stdin.end(state.wasStopped ? `${STOP_NOTE}\n\n${text}` : text);
  const code = await new Promise((resolve) => host.on("close", resolve).on("error", resolve));
  running = null;

  if (turn.isStopped) return say("Stopped.");
  if (code !== 0) return say("That turn failed.");
  remember({ wasStopped: false });
  say(answer.trim() || "The turn ended without an answer.");
}

function killTurn() {
  try {
    process.kill(-running.host.pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error; // It had just ended by itself.
  }
  running.host.stdout.destroy(); // A process that left the group may still hold the pipe.
}

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => {
    if (running?.host.pid) killTurn();
    process.exit();
  });
}

// Commands

function stop() {
  if (!running?.host.pid) return say("Nothing is running.");
  running.isStopped = true;
  remember({ wasStopped: true });
  killTurn();
}

function startAnew() {
  remember({ session: randomUUID(), wasStopped: false });
  say("OK, starting a new conversation. What I have written down is still there.");
}

const QUEUED_COMMANDS = new Map([
  ["/new", startAnew],
  ["/reset", startAnew],
  ["/help", () => say(HELP)],
]);

/** Join a message's fragments, with `mention` to spell each mention. */
function textOf(fragments, mention) {
  const spell = (part) => (part.kind === "mention" ? mention(part) : (part.text ?? ""));
  return fragments.map(spell).join("").trim();
}

/** What is left after the leading mentions. It is a command only if that is all of it. */
function bareText(fragments) {
  return textOf(fragments, () => " @someone ")
    .replace(/^(@\S+\s+)+/, "")
    .toLowerCase();
}

// The queue

const queue = [];

async function enqueue(job) {
  if (queue.push(job) > 1) return;
  for (; queue.length; queue.shift()) await queue[0]();
}

function onMessage({ id, fragments }) {
  const text = textOf(fragments, ({ display }) => `@${display}`);
  if (!text || state.handled.includes(id)) return;
  remember({ handled: [...state.handled, id] });

  // In the queue, /stop would wait for the very turn that it is meant to end.
  const word = bareText(fragments);
  if (word === "/stop") stop();
  else enqueue(QUEUED_COMMANDS.get(word) ?? (() => runTurn(text)));
}

const say = connect(setting("CLAWCHAT_WEBSOCKET_URL"), state.identity, onMessage);
if (!state.hasGreeted) say("Hello! I am connected. Send /help to see my commands.");
remember({ hasGreeted: true });
