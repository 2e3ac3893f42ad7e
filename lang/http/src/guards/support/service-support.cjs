// Starts the services in services.json for the guards beside it.
//
// They run on loopback, in a temporary copy of the project, with throw-away data and
// none of your variables. HTTP calls to outside hosts are pointed at a proxy that refuses them.

const { spawn, spawnSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const net = require("node:net");
const os = require("node:os");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");

/**
 * @typedef {Record<string, string>} Texts
 * @typedef {http.IncomingMessage} Call
 * @typedef {{ send: string, service?: string, identity?: string, headers?: Texts, body?: string }} Request
 * @typedef {{ name: string, headers?: Texts, login?: Request[], logout: Request, demote: Request }} Identity
 * @typedef {{ host: string, when?: string, status?: number, body: string }} Canned
 * @typedef {{ callee: string, call: number, trouble: string }} Fault
 * @typedef {{ name: string, kind: string, command?: string[], folder?: string, port?: number, variables?: Texts,
 *   needs?: string[], seed?: string, ready?: string, ready_seconds?: number }} Settings
 * @typedef {{ fill?: unknown[], identity?: string, headers?: Texts, json?: unknown, text?: string, fault?: Fault,
 *   until?: number[] }} Sending
 */

/** @type {{ project: string, services: Settings[], identities?: Identity[], outside?: Canned[] }} */
const CONFIG = JSON.parse(fs.readFileSync(path.join(__dirname, "services.json"), "utf8"));
const HOST = "127.0.0.1";
const PATIENCE = 10_000;
const MOST_BYTES = 1 << 22;
const NOT_COPIED = /^(\.git|\.ecg|\.env\..*|.*\.(env|pem|key)|__pycache__)$/;
const HOP_BY_HOP = ["connection", "content-length", "keep-alive", "transfer-encoding"];
// Python and Node load these first. They stop clients that ignore the proxy variables.
const FENCES = {
  "sitecustomize.py": `
import re, socket
def fence(owner, name, host_of):
    real = getattr(owner, name)
    def fenced(*given, **named):
        host = host_of(*given, **named) or ""
        host = host.decode() if isinstance(host, bytes) else host
        if not re.fullmatch("|localhost|127[.0-9]+|0.0.0.0|::1?", host) and host != socket.gethostname():
            raise socket.gaierror(socket.EAI_NONAME, "guards refuse to reach " + host)
        return real(*given, **named)
    setattr(owner, name, fenced)
for name in ("getaddrinfo", "gethostbyname"):
    fence(socket, name, lambda host, *_, **__: host)
for name in ("connect", "connect_ex", "sendto"):
    fence(socket.socket, name, lambda *given: isinstance(given[-1], tuple) and given[-1][0])
`,
  "fence.cjs": `
const sockets = require("node:net").Socket.prototype;
const connect = sockets.connect;
sockets.connect = function (...given) {
  const [first, second] = given.flat();
  const host = typeof first === "object" ? !first.path && first.host : second;
  if (typeof host !== "string" || /^(|localhost|127[.0-9]+|0.0.0.0|::1?)$/.test(host)) {
    return connect.apply(this, given);
  }
  const error = Object.assign(new Error("guards refuse to reach " + host), { code: "ENOTFOUND" });
  this.connecting = true;
  setImmediate(() => this.destroy(error));
  return this;
};
`,
};
// PostgreSQL refuses to run as root.
const OWNER = process.geteuid?.() === 0 ? { uid: 65534 } : {};

/** @type {(value: unknown) => boolean} */
const isObject = (value) => typeof value === "object" && value !== null;
/** @param {unknown} value */
const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
/** @param {string} folder */
const remove = (folder) => fs.rmSync(folder, { recursive: true, force: true });
/** @param {Texts} headers */
const lowered = (headers = {}) => Object.fromEntries(Object.entries(headers).map(([name, it]) => [name.toLowerCase(), it]));
/** @param {http.IncomingHttpHeaders} headers */
const endToEnd = (headers) => Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.includes(name)));

/** @param {string} text @param {string} glob */
function isLike(text, glob) {
  const pattern = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&").replace(/\?/g, ".").replace(/\*+/g, ".*");
  return new RegExp(`^${pattern}$`, "i").test(text);
}

// What invariants need, with the meanings that they have in CEL.
/** @type {(value: any) => any[]} */
const items = (value) => (Array.isArray(value) || !isObject(value) ? [...value] : Object.keys(value));
/** @param {unknown} value */
const size = (value) => items(value).length;
/** @param {unknown} item @param {unknown} all */
const isIn = (item, all) => items(all).some((it) => equal(it, item));
/** @param {any} a @param {any} b */
const add = (a, b) => (Array.isArray(a) ? [...a, ...b] : a + b);
/** @param {number} a @param {number} b */
const divide = (a, b) => (Number.isInteger(a) && Number.isInteger(b) ? Math.trunc(a / b) : a / b);
/** @param {number} a @param {number} b */
const remainder = (a, b) => a % b;
/** @param {string} text @param {string} pattern */
const matches = (text, pattern) => new RegExp(pattern, "u").test(text);

/** @param {any} a @param {any} b @returns {boolean} */
function equal(a, b) {
  if (!isObject(a) || !isObject(b)) return a === b;
  return Array.isArray(a) === Array.isArray(b) && size(a) === size(b) && Object.keys(a).every((key) => equal(a[key], b[key]));
}

/** @param {any} value @param {string} keyword @param {any} wanted */
function fits(value, keyword, wanted) {
  const kind = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const several = [wanted].flat();
  /** @type {Record<string, () => boolean>} */
  const tests = {
    type: () => several.includes(kind) || (Number.isInteger(value) && several.includes("integer")),
    enum: () => isIn(value, wanted),
    const: () => equal(value, wanted),
    required: () => kind !== "object" || several.every((name) => Object.hasOwn(value, name)),
    pattern: () => kind !== "string" || matches(value, wanted),
    minimum: () => kind !== "number" || value >= wanted,
    maximum: () => kind !== "number" || value <= wanted,
    exclusiveMinimum: () => kind !== "number" || value > wanted,
    exclusiveMaximum: () => kind !== "number" || value < wanted,
    minLength: () => kind !== "string" || size(value) >= wanted,
    maxLength: () => kind !== "string" || size(value) <= wanted,
    minItems: () => kind !== "array" || size(value) >= wanted,
    maxItems: () => kind !== "array" || size(value) <= wanted,
  };
  return tests[keyword]();
}

/** Its status is 0 if no answer came. */
class Response {
  /** @param {number} status @param {http.IncomingHttpHeaders} headers @param {Buffer | string} data */
  constructor(status, headers, data) {
    this.status = status;
    this.headers = headers;
    this.data = data;
    this.text = data.toString();
    this.contentType = (headers["content-type"] ?? "").split(";")[0].trim();
    this.summary = `${status} ${this.text.slice(0, 300)}`;
    try {
      this.body = JSON.parse(this.text);
      this.isJson = true;
    } catch {
      this.body = this.text;
      this.isJson = false;
    }
  }

  /**
   * The parts of the body at a JSON pointer, where `*` is every item.
   * @param {string} pointer
   */
  each(pointer) {
    let found = [this.body];
    for (const part of pointer.split("/").slice(1)) {
      const key = part.replaceAll("~1", "/").replaceAll("~0", "~");
      const entries = found.filter(isObject).flatMap((it) => Object.entries(it));
      found = entries.filter(([at]) => key === "*" || key === at).map(([, it]) => it);
    }
    return found;
  }

  /** @param {string} pointer */
  pick(pointer) {
    const found = this.each(pointer);
    if (found.length === 0) throw new Error(`there is no ${pointer} in ${this.summary}`);
    return found[0];
  }

  /** @param {string[]} statuses */
  hasStatus(statuses) {
    return statuses.some((it) => isLike(String(this.status), it.replace(/x/gi, "?")));
  }

  /** @param {string[]} types */
  hasContentType(types) {
    return types.some((it) => isLike(this.contentType, it.split(";")[0].trim()));
  }

  /**
   * The parts of the body that break one keyword of JSON Schema.
   * @param {string} pointer @param {string} keyword @param {unknown} wanted
   */
  misfits(pointer, keyword, wanted) {
    return this.each(pointer).filter((it) => !fits(it, keyword, wanted));
  }
}

/** @param {Call} stream */
async function read(stream) {
  const parts = [];
  let length = 0;
  try {
    for await (const part of stream) {
      parts.push(part);
      if ((length += part.length) > MOST_BYTES) break;
    }
  } catch {
    // What came before it was cut off still counts.
  }
  return Buffer.concat(parts);
}

/**
 * @param {number} port @param {string | undefined} method @param {string | undefined} target
 * @param {http.OutgoingHttpHeaders} headers @param {Buffer | string} [data] @returns {Promise<Response>}
 */
function exchange(port, method, target, headers, data) {
  return new Promise((resolve) => {
    const length = data === undefined ? {} : { "content-length": Buffer.byteLength(data) };
    // With an agent of its own, it heeds no proxy variable.
    const options = { host: HOST, port, method, path: target, headers: { ...headers, ...length }, agent: false };
    const request = http.request(options, async (answer) => {
      request.removeAllListeners("error").on("error", () => {});
      resolve(new Response(answer.statusCode ?? 0, answer.headers, await read(answer)));
    });
    const timer = setTimeout(() => request.destroy(new Error("it took too long")), PATIENCE);
    request.on("close", () => clearTimeout(timer));
    request.on("error", (error) => resolve(new Response(0, {}, `no answer: ${error.message}`)));
    request.end(data);
  });
}

/**
 * A canned answer, or a refusal. Nothing is ever passed on.
 * @param {Call} call
 */
function outside(call) {
  const url = new URL(call.url ?? "", "http://unknown");
  /** @param {Canned} it */
  const isMeant = (it) => [url.host, url.hostname].includes(it.host) && isLike(`${call.method} ${url.pathname}`, it.when ?? "*");
  const canned = CONFIG.outside?.find(isMeant);
  if (!canned) return new Response(502, {}, "guards do not call outside hosts");
  return new Response(canned.status ?? 200, { "content-type": "application/json" }, canned.body);
}

/**
 * Sends bytes, and waits until what has come back is enough.
 * @param {net.Socket} socket @param {Buffer | string} bytes @param {(reply: string) => boolean} isEnough
 * @returns {Promise<string>}
 */
function converse(socket, bytes, isEnough) {
  return new Promise((resolve, reject) => {
    let reply = "";
    socket.removeAllListeners("data").on("data", (part) => isEnough((reply += part.toString("latin1"))) && resolve(reply));
    socket.on("error", reject).on("close", () => reject(new Error(`it hung up: ${reply}`)));
    socket.write(bytes);
  });
}

/** @param {net.Socket} socket @param {string} script */
async function runSql(socket, script) {
  for (const [kind, text] of [["", "\0\x03\0\0user\0postgres\0\0"], ["Q", `${script}\0`]]) {
    const length = Buffer.alloc(4);
    length.writeInt32BE(Buffer.byteLength(text) + 4);
    const message = Buffer.concat([Buffer.from(kind), length, Buffer.from(text)]);
    const reply = await converse(socket, message, (it) => it.slice(-6, -1) === "Z\0\0\0\x05");
    if (reply.includes("\0VERROR\0")) throw new Error(`PostgreSQL refused: ${reply.replaceAll("\0", " ")}`);
  }
}

/** @param {net.Socket} socket @param {string} script */
async function runRedis(socket, script) {
  const lines = [...script.split("\n").filter((it) => !it.trim().startsWith("#")), "ECHO finished", ""];
  /** @param {string} reply */
  const isRefusal = (reply) => /^-[A-Z]/m.test(reply);
  const reply = await converse(socket, lines.join("\r\n"), (it) => it.endsWith("finished\r\n") || isRefusal(it));
  if (isRefusal(reply)) throw new Error(`Redis refused: ${reply}`);
}

/** @param {net.Server} server */
const portOf = (server) => /** @type {net.AddressInfo} */ (server.address()).port;

/** @param {number} port */
function isListening(port) {
  const socket = net.connect(port, HOST);
  return once(socket, "connect").then(() => Boolean(socket.destroy()), () => false);
}

/**
 * That port if it is free. For 0, any free one.
 * @param {string} name @param {number} port
 */
async function claimPort(name, port) {
  const taken = new Error(`port ${port} of ${name} is taken: stop what uses it, or put {port} in its command`);
  if (port && (await isListening(port))) throw taken;
  const probe = net.createServer().listen(port, HOST);
  await once(probe, "listening").catch(() => Promise.reject(taken));
  const claimed = portOf(probe);
  await once(probe.close(), "close");
  return claimed;
}

/** @param {string} name */
function program(name) {
  const versions = fs.existsSync("/usr/lib/postgresql") ? fs.readdirSync("/usr/lib/postgresql").sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), ...versions.map((it) => `/usr/lib/postgresql/${it}/bin`)];
  const found = folders.map((it) => path.join(it, name)).find((it) => fs.existsSync(it));
  if (!found) throw new Error(`these guards need ${name}: install it, or add it to PATH`);
  return found;
}

/**
 * Installed and built things are linked, since they are large. `above` keeps links from leading in circles.
 * @param {string} source @param {string} target @param {string[]} above
 */
function copyProject(source, target, above) {
  fs.mkdirSync(target);
  for (const name of fs.readdirSync(source).filter((it) => !NOT_COPIED.test(it))) {
    const [from, to] = [path.join(source, name), path.join(target, name)];
    const facts = fs.statSync(from, { throwIfNoEntry: false });
    if (facts?.isFile()) {
      fs.writeFileSync(to, fs.readFileSync(from), { mode: facts.mode | 0o200 });
    } else if (facts?.isDirectory() && !above.includes(fs.realpathSync(from))) {
      const isInstalled = ["node_modules", "target", "deps"].includes(name) || fs.existsSync(path.join(from, "pyvenv.cfg"));
      if (isInstalled) fs.symlinkSync(from, to);
      else copyProject(from, to, [...above, fs.realpathSync(from)]);
    }
  }
}

class Service {
  port = 0;
  sharedPort = 0;
  url = "";

  /** @param {System} system @param {Settings} config */
  constructor(system, config) {
    this.system = system;
    this.config = config;
    this.name = config.name;
    this.kind = config.kind;
    this.data = path.join(system.folder, `data-${system.services.size}`);
  }

  async claim() {
    const given = [...(this.config.command ?? []), ...Object.values(this.config.variables ?? {})];
    this.port = await claimPort(this.name, given.some((it) => it.includes("{port}")) ? 0 : (this.config.port ?? 0));
    // What other services are told.
    this.sharedPort = this.kind === "http" ? await this.system.proxy((call, data) => this.relay(call, data)) : this.port;
    const address = `${HOST}:${this.sharedPort}`;
    this.url = this.kind === "postgres" ? `postgresql://postgres@${address}/postgres` : `${this.kind}://${address}`;
    return this;
  }

  /**
   * Sends `METHOD /path`, where `fill` goes into each `{}`. `fault` troubles one call between services meanwhile.
   * With `until`, the request is repeated for a short time until it gets one of those statuses.
   * @param {string} line @param {Sending} options
   */
  async send(line, options = {}) {
    const { system } = this;
    const { fill = [], identity = "", headers, json, text, fault, until } = options;
    const [method, template] = line.split(" ");
    const target = fill.map(plain).reduce((it, value) => it.replace("{}", encodeURIComponent(value)), template);
    const data = json === undefined ? text : JSON.stringify(json);
    /** @type {Texts} */
    const own = { ...(data === undefined ? {} : { "content-type": "application/json" }), ...lowered(headers) };
    const attempt = () => {
      const credentials = system.credentials.get(identity) ?? {};
      const cookie = [credentials.cookie, own.cookie].filter(Boolean).join("; ");
      return exchange(this.port, method, target, { ...credentials, ...own, ...(cookie ? { cookie } : {}) }, data);
    };
    if (fault) system.fault = { ...fault };
    let response = await attempt();
    if (response.status === 401 && system.renewable.has(identity)) {
      await system.logIn(identity);
      response = await attempt();
    }
    for (let tries = 0; until && !until.includes(response.status) && tries < 30; tries++) {
      await sleep(100);
      response = await attempt();
    }
    if (fault) system.fault = {};
    return response;
  }

  /**
   * Passes on a call from another service, with the trouble that is due.
   * @param {Call} call @param {Buffer} data
   */
  async relay(call, data) {
    const { fault } = this.system;
    const trouble = fault.callee === this.name && --fault.call === 0 ? fault.trouble : "";
    if (trouble === "drop") return undefined;
    if (trouble === "fail") return new Response(503, {}, "");
    if (trouble.startsWith("delay")) await sleep(Number(trouble.split(" ")[1]));
    const pass = () => exchange(this.port, call.method, call.url, endToEnd(call.headers), data.length ? data : undefined);
    const response = await pass();
    if (trouble === "duplicate") await pass();
    return trouble === "lose the answer" ? undefined : response;
  }

  /** @param {string} text */
  filled(text) {
    for (const [name, other] of this.system.services) {
      text = text.replaceAll(`{${name}.url}`, other.url).replaceAll(`{${name}.port}`, String(other.sharedPort));
    }
    return text.replaceAll("{port}", String(this.port)).replaceAll("{data}", this.data);
  }

  /** Starts it on its seed data. */
  async create() {
    const seed = this.config.seed && path.join(this.system.project, this.config.seed);
    fs.mkdirSync(this.data);
    if (this.kind === "postgres") {
      if (OWNER.uid) fs.chmodSync(this.data, 0o777);
      const flags = "-D cluster -U postgres -A trust -E UTF8 --no-locale --no-sync --wal-segsize=1".split(" ");
      const done = spawnSync(program("initdb"), flags, { cwd: this.data, env: {}, ...OWNER });
      if (done.status !== 0) throw new Error(`initdb failed: ${done.error ?? done.stderr}`);
    } else if (seed && this.kind === "http") {
      const to = fs.statSync(seed).isDirectory() ? this.data : path.join(this.data, path.basename(seed));
      fs.cpSync(seed, to, { recursive: true });
    }
    await this.start();
    if (seed && this.kind !== "http") await this.run(fs.readFileSync(seed, "utf8"));
  }

  /** @param {string} script */
  run(script) {
    const socket = net.connect(this.port, HOST);
    return (this.kind === "postgres" ? runSql : runRedis)(socket, script).finally(() => socket.destroy());
  }

  command() {
    if (this.kind === "postgres") {
      const flags = `-F -h ${HOST} -p ${this.port} -c dynamic_shared_memory_type=mmap`.split(" ");
      return [program("postgres"), "-D", path.join(this.data, "cluster"), "-k", "", ...flags];
    }
    if (this.kind === "redis") {
      return [program("redis-server"), "--dir", this.data, ...`--bind ${HOST} --port ${this.port} --appendonly yes`.split(" ")];
    }
    return (this.config.command ?? []).map((word) => this.filled(word));
  }

  async start() {
    const [file, ...words] = this.command();
    const variables = Object.entries(this.config.variables ?? {}).map(([name, it]) => [name, this.filled(it)]);
    const own = Object.fromEntries(variables);
    const fences = path.join(this.system.folder, "fences");
    own.PYTHONPATH = [fences, own.PYTHONPATH].filter(Boolean).join(path.delimiter);
    own.NODE_OPTIONS = `--require "${fences}/fence.cjs" ${own.NODE_OPTIONS ?? ""}`;
    const log = fs.openSync(`${this.data}.log`, "a");
    const child = spawn(file, words, {
      cwd: path.join(this.system.project, this.config.folder ?? "."),
      env: { ...this.system.variables, ...own },
      stdio: ["ignore", log, log],
      detached: true,
      ...(this.kind === "postgres" ? OWNER : {}),
    });
    fs.closeSync(log);
    /** @type {string | undefined} */
    let ending;
    this.child = child;
    this.ended = once(child, "exit").then(() => (ending = "it ended"), (error) => (ending = error.message));
    const deadline = Date.now() + 1000 * (this.config.ready_seconds ?? 30);
    while (!(await this.isReady())) {
      if (ending || Date.now() > deadline) {
        const printed = fs.readFileSync(`${this.data}.log`, "utf8").slice(-2000);
        throw new Error(`${this.name} did not get ready (${ending ?? "it took too long"}): ${printed}`);
      }
      await sleep(10);
    }
  }

  async isReady() {
    if (this.kind !== "http") return this.run("").then(() => true, () => false);
    const { status } = await exchange(this.port, "GET", this.config.ready ?? "/", {});
    return status > 0 && (status < 500 || !this.config.ready);
  }

  async stop() {
    const pid = this.child?.pid;
    this.child = undefined;
    if (!pid) return;
    /** @param {NodeJS.Signals} name */
    const signal = (name) => {
      try {
        process.kill(-pid, name);
      } catch {
        // It has ended already.
      }
    };
    signal(this.kind === "postgres" ? "SIGINT" : "SIGTERM");
    const timer = setTimeout(() => signal("SIGKILL"), this.kind === "postgres" ? PATIENCE : 2000);
    await this.ended;
    clearTimeout(timer);
    signal("SIGKILL");
  }
}

/** @template T @param {Map<string, T>} all @param {string} name */
function entry(all, name) {
  const found = all.get(name);
  if (!found) throw new Error(`there is no ${name} in services.json`);
  return found;
}

/** All the services, from their seed data, with every identity logged in. */
class System {
  identities = new Map((CONFIG.identities ?? []).map((it) => [it.name, it]));
  /** @type {Map<string, Service>} */
  services = new Map();
  /** @type {Service[]} */
  running = [];
  /** @type {http.Server[]} */
  proxies = [];
  /** @type {Map<string, Texts>} */
  credentials = new Map();
  /** @type {Set<string>} */
  renewable = new Set();
  /** @type {Fault | Record<string, never>} */
  fault = {};
  /** @type {Texts} */
  variables = {};
  folder = "";
  project = "";
  source = "";

  /** @param {string} name */
  get(name) {
    return entry(this.services, name);
  }

  async start() {
    Object.assign(this, { services: new Map(), fault: {}, credentials: new Map(), renewable: new Set() });
    if (process.platform === "win32") throw new Error("These guards need process groups: run them in WSL 2.");
    this.folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "guard-")));
    if (OWNER.uid) fs.chmodSync(this.folder, 0o711);
    this.project = path.join(this.folder, "project");
    try {
      const source = fs.realpathSync(path.join(__dirname, CONFIG.project));
      fs.mkdirSync(path.join(this.folder, "fences"));
      for (const [name, text] of Object.entries(FENCES)) fs.writeFileSync(path.join(this.folder, "fences", name), text);
      const refuser = `http://${HOST}:${await this.proxy(outside)}`;
      const PATH = [path.dirname(process.execPath), path.join(source, "node_modules/.bin"), process.env.PATH].join(path.delimiter);
      this.variables = { PATH, LANG: "C.UTF-8", TZ: "UTC", HOME: this.folder, TMPDIR: this.folder, NODE_USE_ENV_PROXY: "1" };
      const proxies = { http_proxy: refuser, https_proxy: refuser, all_proxy: refuser, no_proxy: `${HOST},localhost` };
      for (const [name, it] of Object.entries(proxies)) Object.assign(this.variables, { [name]: it, [name.toUpperCase()]: it });
      for (const config of CONFIG.services) this.services.set(config.name, await new Service(this, config).claim());
      this.source = source;
      await this.populate();
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async populate() {
    copyProject(this.source, this.project, [this.source, this.folder]);
    for (const name of this.services.keys()) await this.create(name);
    for (const name of this.identities.keys()) await this.logIn(name);
  }

  /** @param {string} name */
  async create(name) {
    const service = this.get(name);
    if (this.running.includes(service)) return;
    for (const needed of service.config.needs ?? []) await this.create(needed);
    this.running.push(service);
    await service.create();
  }

  async clear() {
    for (const service of this.running.splice(0).reverse()) {
      await service.stop();
      remove(service.data);
    }
    remove(this.project);
  }

  async stop() {
    await this.clear();
    for (const proxy of this.proxies.splice(0)) proxy.close().closeAllConnections();
    remove(this.folder);
  }

  /**
   * It answers with what `reply` gives, or hangs up if that is nothing.
   * @param {(call: Call, data: Buffer) => Response | Promise<Response | undefined>} reply
   */
  async proxy(reply) {
    const server = http.createServer(async (call, answer) => {
      const response = await reply(call, await read(call));
      if (response?.status) answer.writeHead(response.status, endToEnd(response.headers)).end(response.data);
      else answer.destroy();
    });
    this.proxies.push(server);
    await once(server.listen(0, HOST), "listening");
    return portOf(server);
  }

  /** @param {Request} request @param {string} identity */
  configured(request, identity) {
    const service = this.services.get(request.service ?? "") ?? [...this.services.values()].filter((it) => it.kind === "http")[0];
    return service.send(request.send, { identity: request.identity ?? identity, headers: request.headers, text: request.body });
  }

  /** @param {string} name */
  async logIn(name) {
    const { login = [], headers } = entry(this.identities, name);
    /** @type {Texts} */
    const own = {};
    const cookies = new Map();
    let answer = new Response(200, {}, "");
    this.renewable.delete(name);
    this.credentials.set(name, own);
    for (const request of login) {
      answer = await this.configured(request, name);
      for (const cookie of answer.headers["set-cookie"] ?? []) {
        own.cookie = [...cookies.set(cookie.split("=")[0], cookie.split(";")[0]).values()].join("; ");
      }
    }
    if (answer.status < 200 || answer.status >= 400) throw new Error(`${name} cannot log in: ${answer.summary}`);
    for (const [header, value] of Object.entries(lowered(headers))) {
      own[header] = value.replace(/\{(\/[^}]*)\}/g, (_, pointer) => plain(answer.pick(pointer)));
    }
    if (login.length > 0) this.renewable.add(name);
  }

  /**
   * The identity goes on with the credentials that it had.
   * @param {string} name
   */
  async logOut(name) {
    this.renewable.delete(name);
    await this.configured(entry(this.identities, name).logout, name);
  }

  /** @param {string} name */
  async demote(name) {
    this.renewable.delete(name);
    await this.configured(entry(this.identities, name).demote, name);
  }

  /**
   * It keeps its data.
   * @param {string} name
   */
  async restart(name) {
    await this.get(name).stop();
    await this.get(name).start();
  }

  /**
   * Fills the service's pools, since a request that waits for a connection misses a race.
   * @param {() => Promise<unknown>} read
   */
  async warmUp(read) {
    await Promise.all(Array.from({ length: 8 }, read));
  }

  /**
   * Each starts from the seed data.
   * @param {number} count
   */
  async *attempts(count) {
    for (let attempt = 0; attempt < count; attempt++) {
      if (attempt > 0) await this.clear().then(() => this.populate());
      yield attempt;
    }
  }
}

module.exports = { System, add, divide, equal, isIn, items, matches, remainder, size };
