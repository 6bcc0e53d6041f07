// The guard for Node. It sends each TCP connection where the seal's proxy says.
//
// fetch, http, https, http2 and every library built on them open their connections with Socket.connect.
// TLS still checks the name that the client asked for, because only the socket's destination changes.
"use strict";

const net = require("node:net");

const LOOPBACK = "127.0.0.1";
const description = process.env.JEV_MOCK_SEAL;
const connect = net.Socket.prototype.connect;

if (description) {
  const [proxyPort, interceptedPorts] = description.split(";");
  guardSockets(Number(proxyPort), interceptedPorts.split(","));
}

function guardSockets(proxyPort, interceptedPorts) {
  net.Socket.prototype.connect = function (...args) {
    // net.connect passes its arguments as one array, which it has already normalized.
    const [options, onConnect] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
    const host = String(options.host || "localhost").toLowerCase();
    const port = Number(options.port);
    const isTcp = !options.path && Number.isInteger(port) && port > 0 && port < 65536;
    if (!isTcp || (isLoopback(host) && !interceptedPorts.includes(String(port)))) {
      return connect.apply(this, args);
    }

    // A socket that is connecting holds back what is written to it.
    this.connecting = true;
    if (onConnect) this.once("connect", onConnect);
    const target = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
    askForRoute(proxyPort, target, (route) => {
      if (!this.connecting) return; // It was destroyed in the meantime.
      this.connecting = false;
      if (route === "direct") {
        connect.call(this, options);
      } else if (/^\d+$/.test(route)) {
        connect.call(this, { ...options, host: LOOPBACK, port: Number(route), localAddress: undefined });
      } else {
        const error = new Error(`jev-mock: a sealed run may not reach ${target}`);
        this.destroy(Object.assign(error, { code: "ECONNREFUSED", syscall: "connect" }));
      }
    });
    return this;
  };
}

function isLoopback(host) {
  return host === "localhost" || host === "::1" || (net.isIPv4(host) && host.startsWith("127."));
}

function askForRoute(proxyPort, target, onAnswer) {
  const question = new net.Socket();
  let answer = "";
  question.on("data", (data) => (answer += data));
  question.on("error", () => {}); // This process has outlived its run. An empty answer is a refusal.
  question.on("close", () => onAnswer(answer));
  connect.call(question, { host: LOOPBACK, port: proxyPort });
  question.write(`ROUTE ${target}\r\n\r\n`);
}
