// Preloaded into promptfoo, which reports usage even with telemetry off. Every socket but loopback's is refused, before
// any name is looked up, and noted in the file that REFUSED_HOSTS names.
const fs = require("node:fs");
const net = require("node:net");

const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...given) {
  const [first, second] = Array.isArray(given[0]) ? given[0] : given;
  const host = (typeof first === "object" ? first.host : typeof second === "string" && second) || "localhost";
  if (["localhost", "127.0.0.1", "::1"].includes(host)) return connect.apply(this, given);
  fs.appendFileSync(process.env.REFUSED_HOSTS, `${host}\n`);
  this.connecting = true;
  process.nextTick(() => this.destroy(new Error(`Tests reach only loopback, not ${host}.`)));
  return this;
};
