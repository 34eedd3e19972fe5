// An OpenCode plugin that makes it ask. It tightens the config in memory, after OpenCode has merged
// all its sources. In that config the last rule that matches decides, and an agent's rules come
// after the general ones.

import { realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

const GUARDED = ["bash", "edit", "webfetch", "websearch"];
const HARMLESS = new Set([
  ...["read", "grep", "glob", "list", "lsp", "skill", "task", "todowrite", "question"],
  ...["doom_loop", "plan_enter", "plan_exit", "clawhold_*"],
]);
const NO_PROGRAMS = new Set([
  ...["cd", "chdir", "pushd", "popd", "push-location", "set-location"],
  ...["export", "declare", "typeset", "readonly", "local", "unset", "unsetenv"],
  ...["for", "select", "while", "until", "if", "case", "function", "time", "coproc"],
]);
const PATH_ARGUMENTS = { read: "filePath", grep: "path", glob: "path" };
const BUILT_IN_MODES = { build: "primary", plan: "primary", general: "subagent", explore: "subagent" };

/** Rules as a list of [tool, {pattern: action}]. */
function listed(rules = {}) {
  return Object.entries(rules).map(([tool, rule]) => [
    tool,
    typeof rule === "string" ? { "*": rule } : rule,
  ]);
}

/** The reverse. A further star keeps a tool's second rule from replacing its first. */
function keyed(rules) {
  const result = {};
  for (let [tool, patterns] of rules) {
    while (tool in result) tool += "*";
    result[tool] = patterns;
  }
  return result;
}

function replaced(patterns, from, to) {
  const entries = Object.entries(patterns);
  return Object.fromEntries(entries.map(([pattern, is]) => [pattern, is === from ? to : is]));
}

function tightened(rules) {
  return listed(rules).map(([tool, patterns]) => {
    if (HARMLESS.has(tool)) return [tool, patterns];
    if (tool !== "*") return [tool, replaced(patterns, "allow", "ask")];
    // To ask about every tool would include each read. Without the rule, the earlier ones decide.
    return [tool, Object.fromEntries(Object.entries(patterns).filter(([, is]) => is !== "allow"))];
  });
}

function tighten(config) {
  const servers = Object.keys(config.mcp ?? {}).map((name) => `${name.replace(/[^\w-]/g, "_")}_`);
  const forGuarded = (action) => [...GUARDED, ...servers].map((tool) => [`${tool}*`, { "*": action }]);
  config.permission = keyed([...forGuarded("ask"), ...tightened(config.permission)]);

  const agents = (config.agent ??= {});
  for (const name in BUILT_IN_MODES) agents[name] ??= {};
  const modeOf = (name) => agents[name].mode ?? BUILT_IN_MODES[name] ?? "all";
  // OpenCode passes on no question of a sub-agent, which would then wait for ever. So a sub-agent
  // is refused what needs a question, and an agent that may ask is not run as a sub-agent.
  const askers = Object.keys(agents).filter((name) => modeOf(name) !== "subagent");
  const noAskers = ["task", Object.fromEntries(askers.map((name) => [name, "deny"]))];
  const noQuestions = [
    ...forGuarded("deny"),
    ["external_directory", { "*": "deny" }],
    ["read", { "*.env": "deny", "*.env.*": "deny" }],
  ];
  for (const [name, agent] of Object.entries(agents)) {
    const rules = tightened(agent.permission);
    // The general rule above has replaced this built-in one.
    if (name === "plan") rules.unshift(["edit*", { "*": "deny" }]);
    if (modeOf(name) === "subagent") rules.push(...noQuestions);
    agent.permission = keyed([...rules, noAskers]);
  }
}

function realPath(path) {
  try {
    return realpathSync(path);
  } catch {
    return path === dirname(path) ? path : join(realPath(dirname(path)), basename(path));
  }
}

/** OpenCode tells by a path's spelling whether it is in the project, so a link could lead out. */
function exposeLink(args, key, directory) {
  if (typeof args[key] !== "string") return;
  const real = realPath(resolve(directory, args[key]));
  if (!`${real}/`.startsWith(`${realPath(directory)}/`)) args[key] = real;
}

/** OpenCode asks about the programs in a command line, and `> file` names none. */
function exposeCommand(args) {
  const first = /^\s*(?:cd [\w./~-]+ && )?([\w./-]+) /.exec(args.command)?.[1];
  const namesProgram = first !== undefined && !NO_PROGRAMS.has(first.toLowerCase());
  if (args.command.includes(">") && !namesProgram) args.command = `true; ${args.command}`;
}

export const MakeItAsk = async ({ directory }) => ({
  async config(config) {
    tighten(config);
    // A refusal ends OpenCode's turn, so that the owner's reason can come next. Under read-only
    // nobody is asked, and the turn would end with no answer.
    if (process.env.CLAWHOLD_PERMISSIONS === "read-only") {
      (config.experimental ??= {}).continue_loop_on_deny ??= true;
    }
    writeFileSync(process.env.CLAWHOLD_ADDON_LOADED, "");
  },
  // clawhold sets these for OpenCode's own start, and not for the commands that it runs.
  async "shell.env"(_, { env }) {
    env.npm_config_fetch_retries = env.npm_config_fetch_timeout = undefined;
  },
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "bash") exposeCommand(args);
    else if (tool in PATH_ARGUMENTS) exposeLink(args, PATH_ARGUMENTS[tool], directory);
  },
});
