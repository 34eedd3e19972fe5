// Just enough of the ClawChat protocol: pair once, hold the socket, exchange text.

import { randomUUID } from "node:crypto";

const RECONNECT_MS = 1000;

/** Redeem a connect code. The identity that comes back is all that `connect` needs. */
export async function pair(baseUrl, code) {
  const device = `node-example-${randomUUID()}`;
  const response = await fetch(`${baseUrl}/v1/agents/connect`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Device-Id": device },
    body: JSON.stringify({ code, platform: "node-example", type: "clawbot", plugin_version: "1" }),
  });
  const { code: status, msg, data } = await response.json();
  if (status !== 0) throw new Error(`Pairing was refused (${msg}). Get a new connect code.`);
  return {
    device,
    token: data.access_token,
    ownerId: data.agent.owner_id,
    ownerChat: data.conversation.id,
  };
}

/** Hold the socket, and pass on the owner's messages. Returns a function that writes to them. */
export function connect(url, identity, onMessage) {
  const unsent = [];
  let socket;
  let isReady = false;

  function open() {
    socket = new WebSocket(url);
    socket.onmessage = ({ data }) => receive(JSON.parse(data));
    socket.onclose = () => {
      isReady = false;
      setTimeout(open, RECONNECT_MS);
    };
  }

  function receive(frame) {
    if (frame.event === "connect.challenge") {
      send("connect", {
        token: identity.token,
        nonce: frame.payload.nonce,
        device_id: identity.device,
        protocol_version: 2,
        capabilities: { device_replay: true },
      });
    } else if (frame.event === "hello-ok") {
      isReady = true;
      unsent.splice(0).forEach(say);
    } else if (frame.event === "hello-fail") {
      console.error(`The hub refused the connection: ${frame.payload.reason}`);
    } else if (isFromOwner(frame, identity)) {
      onMessage({ id: frame.payload.message_id, fragments: frame.payload.message.body.fragments });
    }
  }

  function send(event, payload, fields = {}) {
    const head = { version: "2", event, trace_id: randomUUID(), emitted_at: Date.now() };
    socket.send(JSON.stringify({ ...head, ...fields, payload }));
  }

  function say(text) {
    if (!isReady) return void unsent.push(text);
    const message = {
      body: { fragments: [{ kind: "text", text }] },
      context: { mentions: [], reply: null },
    };
    // With no message_id the hub mints one, which is safe only because nothing is ever resent.
    send("message.send", { message_mode: "normal", message }, { chat_id: identity.ownerChat });
  }

  open();
  return say;
}

/** Ids decide who the owner is. Anyone can take their name. */
function isFromOwner({ event, sender, chat_id, payload }, identity) {
  return (
    ["message.send", "message.reply"].includes(event) &&
    sender?.id === identity.ownerId &&
    chat_id === identity.ownerChat &&
    (payload.message_mode || "normal") === "normal" &&
    Array.isArray(payload.message?.body?.fragments)
  );
}
