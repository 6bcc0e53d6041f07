// The guard for Node. It sends each TCP connection where the seal's proxy says.
//
// fetch, http, https, http2 and every library built on them open their connections with Socket.connect.
// TLS still checks the name that the client asked for, because only the socket's destination changes.
"use strict";

const childProcess = require("node:child_process");
const net = require("node:net");
const path = require("node:path");
const workerThreads = require("node:worker_threads");

const LOOPBACK = "127.0.0.1";
const description = process.env.JEV_MOCK_SEAL;
const originalConnect = net.Socket.prototype.connect;

// The variable holds the proxy's port, the intercepted ports on loopback, and a certificate's path.
if (description) {
  const [proxyPort, interceptedPorts] = description.split(";");
  guardSockets(Number(proxyPort), interceptedPorts.split(","));
  guardChildren();
}

function guardSockets(proxyPort, interceptedPorts) {
  net.Socket.prototype.connect = function (...args) {
    // net.connect passes its arguments as one array, which it has already normalized.
    const [options, onConnect] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
    const host = String(options.host || "localhost").toLowerCase();
    const port = Number(options.port);
    const isTcp = !options.path && Number.isInteger(port) && port > 0 && port < 65536;
    const isOwnServer = isLoopback(host) && !interceptedPorts.includes(String(port));
    if (!isTcp || isOwnServer) {
      return originalConnect.apply(this, args);
    }

    // The caller may write before the proxy has answered. Node buffers the writes to a connecting socket.
    this.connecting = true;
    if (onConnect) this.once("connect", onConnect);
    const target = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
    askForRoute(proxyPort, target, (route) => {
      if (!this.connecting) return; // The socket was destroyed in the meantime.
      this.connecting = false;
      if (route === "direct") {
        originalConnect.call(this, options);
      } else if (/^\d+$/.test(route)) {
        // The route is a port on loopback, which a socket bound to another local address may not reach.
        originalConnect.call(this, { ...options, host: LOOPBACK, port: Number(route), localAddress: undefined });
      } else {
        const error = new Error(`jev-mock: a sealed run may not reach ${target}`);
        this.destroy(Object.assign(error, { code: "ECONNREFUSED", syscall: "connect" }));
      }
    });
    return this;
  };
}

// A child or a worker that is given an environment of its own would otherwise start without a guard.
function guardChildren() {
  const hasEnvironment = (arg) => arg?.env && typeof arg.env === "object";
  const withGuards = (args) =>
    args.map((arg) => (hasEnvironment(arg) ? { ...arg, env: loadingGuards(arg.env) } : arg));
  // The options may be any of the arguments, so each one is looked at.
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    childProcess[name] = new Proxy(childProcess[name], {
      apply: (run, self, args) => run.apply(self, withGuards(args)),
    });
  }
  workerThreads.Worker = new Proxy(workerThreads.Worker, {
    construct: (Worker, args, subclass) => Reflect.construct(Worker, withGuards(args), subclass),
  });

  // Every asynchronous way to start a child ends here, with the environment as NAME=value strings.
  const spawn = childProcess.ChildProcess.prototype.spawn;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const given = Object.fromEntries((options.envPairs ?? []).map(splitNameAndValue));
    options.envPairs = Object.entries(loadingGuards(given)).map(([name, value]) => `${name}=${value}`);
    return spawn.call(this, options);
  };
}

// This splits at the first "=" that is not the first character. On Windows, a name may start with "=".
function splitNameAndValue(pair) {
  return pair.split(/(?<=.)=(.*)/s, 2);
}

// Returns a copy of an environment, with the variables that load both guards.
function loadingGuards(given) {
  const environment = { JEV_MOCK_SEAL: description };
  for (const name in given) environment[name] = given[name]; // Node passes on inherited properties too.
  const option = `--require ${JSON.stringify(`${__dirname}/guard.cjs`)}`;
  environment.NODE_OPTIONS = putFirst(option, environment.NODE_OPTIONS, " ");
  environment.PYTHONPATH = putFirst(__dirname, environment.PYTHONPATH, path.delimiter);
  return environment;
}

function putFirst(ours, earlier, separator) {
  if (!earlier) return ours;
  const isAlreadyFirst = (earlier + separator).startsWith(ours + separator);
  return isAlreadyFirst ? earlier : ours + separator + earlier;
}

function isLoopback(host) {
  return host === "localhost" || host === "::1" || (net.isIPv4(host) && host.startsWith("127."));
}

// Calls onAnswer with "direct", "refused" or a port. If the proxy has gone, the answer is empty.
function askForRoute(proxyPort, target, onAnswer) {
  const connection = new net.Socket();
  let answer = "";
  connection.on("data", (data) => (answer += data));
  connection.on("error", () => {}); // "close" follows, and an empty answer counts as a refusal.
  connection.on("close", () => onAnswer(answer));
  originalConnect.call(connection, { host: LOOPBACK, port: proxyPort });
  connection.write(`ROUTE ${target}\r\n\r\n`);
}
