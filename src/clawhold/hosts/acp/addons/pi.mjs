// A Pi extension that makes it ask. Pi's ACP adapter passes a confirmation on as a permission
// request with a title and a message, so the message carries the tool call.

import { realpathSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const READERS = new Set(["read", "grep", "find", "ls"]);

/** The file that Pi takes a path to mean. */
function located(path, cwd) {
  const plain = path.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir());
  return resolve(cwd, plain.startsWith("file://") ? fileURLToPath(plain) : plain);
}

/** A file that is not there counts as outside: Pi then tries other spellings of its name. */
function isInside(path, cwd) {
  try {
    return `${realpathSync(path)}/`.startsWith(`${realpathSync(cwd)}/`);
  } catch {
    return false;
  }
}

/** Returns nothing for a call that needs no question. */
function described(tool, input, cwd) {
  if (tool === "bash") return { kind: "execute", rawInput: { command: input.command, cwd } };
  const path = located(typeof input.path === "string" ? input.path : ".", cwd);
  const locations = [{ path }];
  if (READERS.has(tool)) {
    return isInside(path, cwd) ? undefined : { kind: "read", locations, rawInput: input };
  }
  const edits = { write: [{ newText: input.content }], edit: input.edits }[tool];
  if (!Array.isArray(edits)) return { kind: "other", rawInput: input };
  const content = edits.map(({ oldText = "", newText }) => {
    return { type: "diff", path, oldText, newText };
  });
  return { kind: "edit", locations, content };
}

export default function (pi) {
  pi.on("tool_call", async ({ toolName, toolCallId, input }, context) => {
    const call = described(toolName, input, context.cwd);
    if (!call) return undefined;
    const message = JSON.stringify({ toolCallId, title: toolName, ...call });
    if (await context.ui.confirm("clawhold", message)) return undefined;
    return { block: true, reason: "The owner did not allow this." };
  });
  writeFileSync(process.env.CLAWHOLD_ADDON_LOADED, "");
}
