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
const connect = net.Socket.prototype.connect;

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

// A child or a worker that is given an environment of its own would otherwise start without a guard.
function guardChildren() {
  const hasEnvironment = (arg) => arg?.env && typeof arg.env === "object";
  const guarded = (args) =>
    args.map((arg) => (hasEnvironment(arg) ? { ...arg, env: loadingGuards(arg.env) } : arg));
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    childProcess[name] = new Proxy(childProcess[name], {
      apply: (run, self, args) => run.apply(self, guarded(args)),
    });
  }
  workerThreads.Worker = new Proxy(workerThreads.Worker, {
    construct: (Worker, args, subclass) => Reflect.construct(Worker, guarded(args), subclass),
  });

  // Every asynchronous way to start a child ends here, with the environment as NAME=value strings.
  const spawn = childProcess.ChildProcess.prototype.spawn;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const given = Object.fromEntries((options.envPairs ?? []).map((pair) => pair.split(/(?<=.)=(.*)/s, 2)));
    options.envPairs = Object.entries(loadingGuards(given)).map(([name, value]) => `${name}=${value}`);
    return spawn.call(this, options);
  };
}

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
  return (earlier + separator).startsWith(ours + separator) ? earlier : ours + separator + earlier;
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
