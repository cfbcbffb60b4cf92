// Addresses, outcomes, credit, streams and idle time-outs of AMQP 1.0, through rhea. amqplib declares what they need.
const assert = require("node:assert/strict");
const { randomBytes } = require("node:crypto");
const { on, once } = require("node:events");
const amqplib = require("amqplib");
const rhea = require("rhea");

const [declaringURL, impatientURL] = process.argv.slice(2);
const deadline = () => ({ signal: AbortSignal.timeout(30_000) });
const event = async (emitter, name) => (await once(emitter, name, deadline()))[0];

function dial(url, options) {
  const { hostname: host, port, username, password } = new URL(url);
  return rhea.create_container().connect({ host, port, username, password, reconnect: false, ...options });
}

async function connect(url, options) {
  const connection = dial(url, options);
  await event(connection, "connection_open");
  return connection;
}

async function close(connection) {
  connection.close();
  await event(connection, "connection_close");
  assert.ifError(connection.error);
}

// publisher returns a function that sends a message, and gives its outcome.
async function publisher(connection, address) {
  const link = connection.open_sender({ target: { address } });
  await event(link, "sendable");
  return async (message) => {
    link.send(message);
    const { delivery } = await event(link, "settled");
    return ["accepted", "released", "rejected"].find((name) => rhea.message[`is_${name}`](delivery.remote_state.described()));
  };
}

async function fill(connection, address, messages) {
  const send = await publisher(connection, address);
  for (const message of messages) assert.equal(await send(message), "accepted");
}

async function subscribe(connection, source, options) {
  const link = connection.open_receiver({ source, ...options });
  const messages = on(link, "message", deadline());
  link.next = async () => (await messages.next()).value[0];
  link.bodies = async (count) => (count ? [(await link.next()).message.body, ...(await link.bodies(count - 1))] : []);
  await event(link, "receiver_open");
  return link;
}

const withBodies = (...bodies) => bodies.map((body) => ({ body }));

async function wrongPassword() {
  const { error } = await event(dial(process.env.AMQP_URL, { password: "wrong" }).on("disconnected", () => {}), "connection_error");
  assert.equal(error.condition, "amqp:unauthorized-access");
}

async function addresses(connection, channel) {
  await channel.assertQueue("in/out box");
  await channel.bindQueue("in/out box", "amq.direct", "a/b");
  const queue = "/queues/in%2Fout%20box";
  await fill(connection, queue, withBodies("to the queue"));
  await fill(connection, "/exchanges/amq.direct/a%2Fb", withBodies("by key"));
  await fill(connection, undefined, [{ to: queue, body: "anonymous" }, { to: "/exchanges/amq.direct/a%2Fb", body: "anonymous by key" }]);
  assert.deepEqual(await (await subscribe(connection, queue)).bodies(4), ["to the queue", "by key", "anonymous", "anonymous by key"]);
}

async function refusals(connection, channel) {
  assert.equal(await (await publisher(connection, "/exchanges/amq.direct/unbound"))({ body: "lost" }), "released");
  await channel.assertQueue("full", { maxLength: 0, overflow: "reject-publish" });
  assert.equal(await (await publisher(connection, "/queues/full"))({ body: "too many" }), "rejected");
  const { sender } = await event(connection.open_sender("/queues/missing"), "sender_error");
  assert.equal(sender.error.condition, "amqp:not-found");
}

async function outcomes(connection, channel) {
  const quorum = { "x-queue-type": "quorum" };
  await channel.assertQueue("dead");
  await channel.assertQueue("work", { arguments: quorum, deadLetterExchange: "", deadLetterRoutingKey: "dead" });
  const send = await publisher(connection, "/queues/work");
  const work = await subscribe(connection, "/queues/work", { autoaccept: false });
  const dead = await subscribe(connection, "/queues/dead");

  await send({ body: "retried" });
  let { message, delivery } = await work.next();
  assert.equal(message.first_acquirer, true);
  delivery.release();
  ({ message, delivery } = await work.next());
  assert.deepEqual([message.body, !!message.first_acquirer, message.delivery_count ?? 0], ["retried", false, 0]);
  delivery.modified({ delivery_failed: true, message_annotations: { "x-opt-why": "busy" } });
  ({ message, delivery } = await work.next());
  assert.deepEqual([message.delivery_count, message.message_annotations["x-opt-why"]], [1, "busy"]);
  delivery.reject();
  ({ message } = await dead.next());
  assert.deepEqual([message.body, message.message_annotations["x-first-death-reason"]], ["retried", "rejected"]);

  await send({ body: "done" });
  (await work.next()).delivery.accept();
  await send({ body: "undeliverable" });
  (await work.next()).delivery.modified({ undeliverable_here: true });
  assert.deepEqual(await dead.bodies(1), ["undeliverable"]);

  // Anything unsettled would come back ahead of the last message.
  work.close();
  await event(work, "receiver_close");
  await send({ body: "last" });
  assert.deepEqual(await (await subscribe(connection, "/queues/work")).bodies(1), ["last"]);
}

async function credit(connection, channel) {
  await channel.assertQueue("metered");
  await fill(connection, "/queues/metered", withBodies(1, 2, 3, 4, 5));
  const link = await subscribe(connection, "/queues/metered", { credit_window: 0 });
  link.add_credit(2);
  assert.deepEqual(await link.bodies(2), [1, 2]);
  assert.equal((await channel.checkQueue("metered")).messageCount, 3);
  link.add_credit(10);
  link.drain_credit();
  await event(link, "receiver_drained");
  assert.deepEqual([link.credit, link.delivery_count], [0, 12]);
  assert.deepEqual(await link.bodies(3), [3, 4, 5]);
}

async function manyFrames(connection, channel) {
  await channel.assertQueue("large");
  const content = randomBytes(1_000_000);
  await fill(connection, "/queues/large", withBodies(rhea.message.data_section(content)));
  const narrow = await connect(process.env.AMQP_URL, { max_frame_size: 4096 });
  const [body] = await (await subscribe(narrow, "/queues/large")).bodies(1);
  assert.ok(body.content.equals(content), "the body has changed");
  await close(narrow);
}

async function stream(connection, channel) {
  await channel.assertQueue("log", { arguments: { "x-queue-type": "stream" } });
  const colours = ["red", "blue", "red", "green", "blue"];
  const paint = (colour, body) => ({ body, application_properties: { colour }, message_annotations: { "x-stream-filter-value": colour } });
  await fill(connection, "/queues/log", colours.map(paint));
  const { wrap_described, wrap_ulong } = rhea.types;
  const read = (offset, more) => {
    const filter = { offset: wrap_described(offset, "rabbitmq:stream-offset-spec"), ...more };
    return subscribe(connection, { address: "/queues/log", filter });
  };
  const { message } = await (await read(wrap_ulong(3))).next();
  assert.deepEqual([message.body, message.message_annotations["x-stream-offset"]], [3, 3]);
  const red = await read("first", { red: wrap_described("red", "rabbitmq:stream-filter") });
  assert.deepEqual(await red.bodies(2), [0, 2]);
  const blue = await read("first", { blue: wrap_described({ colour: "blue" }, "amqp:application-properties-filter") });
  assert.deepEqual(await blue.bodies(2), [1, 4]);
  const others = await read("first", { "sql-filter": wrap_described("colour <> 'blue'", "amqp:sql-filter") });
  assert.deepEqual(await others.bodies(3), [0, 2, 3]);
}

// The idle connection is the older one, so it has outlived the time-out when the silent one is closed.
async function idleTimeOut() {
  const idle = await connect(impatientURL);
  const silent = await connect(impatientURL);
  assert.equal(silent.idle_time_out, 2000);
  silent.socket.cork();
  await event(silent.on("disconnected", () => {}), "connection_error");
  assert.equal(silent.error.condition, "amqp:resource-limit-exceeded");
  silent.socket.destroy();
  await close(idle);
}

async function main() {
  const declaring = await amqplib.connect(declaringURL);
  const channel = await declaring.createChannel();
  for (const scenario of [wrongPassword, addresses, refusals, outcomes, credit, manyFrames, stream, idleTimeOut]) {
    console.log(scenario.name);
    const connection = await connect(process.env.AMQP_URL);
    await scenario(connection, channel);
    await close(connection);
  }
  await declaring.close();
  console.log("passed");
}

main();
