// Priorities, expiry, delays, de-duplication and cancellation, through amqplib.
const assert = require("node:assert/strict");
const amqp = require("amqplib");

const receive = (channel, queue) => new Promise((resolve) => channel.consume(queue, resolve, { noAck: true }));

async function drain(channel, queue) {
  await channel.waitForConfirms();
  const bodies = [];
  for (let message; (message = await channel.get(queue, { noAck: true })); ) bodies.push(message.content.toString());
  return bodies;
}

async function priorities(channel) {
  await channel.assertQueue("ranked", { maxPriority: 10 });
  for (const priority of [1, 9, 0, 5]) channel.sendToQueue("ranked", Buffer.from(`p${priority}`), { priority });
  assert.deepEqual(await drain(channel, "ranked"), ["p9", "p5", "p1", "p0"]);
}

async function expiry(channel) {
  await channel.assertQueue("expired");
  // amqplib writes the smallest integer that fits, here one of 16 bits.
  await channel.assertQueue("brief", { messageTtl: 200, deadLetterExchange: "", deadLetterRoutingKey: "expired" });
  const headers = { small: -3, large: 2 ** 40, ratio: 0.5, nested: { list: [1, "two", true] }, bytes: Buffer.from([0, 255]) };
  channel.sendToQueue("brief", Buffer.from("stale"), { headers, persistent: true });
  const { content, properties } = await receive(channel, "expired");
  assert.equal(content.toString(), "stale");
  for (const name in headers) assert.deepEqual(properties.headers[name], headers[name]);
  const deaths = properties.headers["x-death"].map((death) => [death.queue, death.reason, death.count]);
  assert.deepEqual(deaths, [["brief", "expired", 1]]);
}

async function delay(channel) {
  await channel.assertExchange("later", "x-delayed-message", { arguments: { "x-delayed-type": "direct" } });
  await channel.assertQueue("due");
  await channel.bindQueue("due", "later", "key");
  const sent = Date.now();
  channel.publish("later", "key", Buffer.from("in an hour"), { headers: { "x-delay": 3_600_000 } });
  channel.publish("later", "key", Buffer.from("soon"), { headers: { "x-delay": 500 } });
  await channel.waitForConfirms();
  assert.equal((await receive(channel, "due")).content.toString(), "soon");
  assert.ok(Date.now() - sent >= 500, "the message came early");
}

async function deduplication(channel) {
  await channel.assertQueue("unique", { arguments: { "x-message-deduplication": true } });
  for (const id of ["a", "b", "a", "c"]) {
    // Wait for the answer of either kind: what counts here is what the queue keeps.
    await new Promise((resolve) => {
      channel.sendToQueue("unique", Buffer.from(id), { headers: { "x-deduplication-header": id } }, resolve);
    });
  }
  assert.deepEqual(await drain(channel, "unique"), ["a", "b", "c"]);
}

async function cancellation(channel) {
  await channel.assertQueue("doomed");
  let notify;
  const notified = new Promise((resolve) => (notify = resolve));
  await channel.consume("doomed", notify);
  await channel.deleteQueue("doomed");
  assert.equal(await notified, null);
}

async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL);
  for (const scenario of [priorities, expiry, delay, deduplication, cancellation]) {
    console.log(scenario.name);
    await scenario(await connection.createConfirmChannel());
  }
  await connection.close();
  console.log("passed");
}

main();
