// Confirms, de-duplication, sub-batches, stored offsets, filters and super streams, through RabbitMQ's JavaScript stream client.
const assert = require("node:assert/strict");
const amqp = require("amqplib");
const rabbit = require("rabbitmq-stream-js-client");

const [hostname, port] = process.argv[2].split(":");
const numbers = (first, end) => Array.from({ length: end - first }, (_, i) => String(first + i));

// collector has a promise for the first count of its messages.
function collector(count) {
  const messages = [];
  let add;
  const all = new Promise((resolve) => (add = (message) => messages.push(message) === count && resolve([...messages])));
  return { add, all, bodies: async () => (await all).map((message) => message.content.toString()) };
}

async function main() {
  const client = await rabbit.connect({ hostname, port: Number(port), username: "guest", password: "guest", vhost: "/" });
  await client.createStream({ stream: "events", arguments: { "max-age": "1D" } });

  const publisher = await client.declarePublisher({ stream: "events", publisherRef: "shop" });
  const confirms = collector(15);
  publisher.on("publish_confirm", (error, ids) => (assert.ifError(error), ids.forEach(confirms.add)));
  for (const body of [...numbers(1, 11), ...numbers(6, 11)]) {
    await publisher.basicSend(BigInt(body), Buffer.from(body), { applicationProperties: { kind: "order" }, messageProperties: { messageId: body } });
  }
  await confirms.all;
  assert.equal(await publisher.getLastPublishingId(), 10n);
  const packer = await client.declarePublisher({ stream: "events" });
  await packer.sendSubEntries(numbers(11, 21).map((body) => ({ content: Buffer.from(body) })), 1 /* gzip */);

  const replay = collector(20);
  const consumer = await client.declareConsumer({ stream: "events", offset: rabbit.Offset.first(), consumerRef: "billing" }, replay.add);
  assert.deepEqual(await replay.bodies(), numbers(1, 21));
  await consumer.storeOffset(7n);
  assert.equal(await consumer.queryOffset(), 7n);

  // The two protocols read each other's properties.
  const connection = await amqp.connect(process.env.AMQP_URL);
  const channel = await connection.createConfirmChannel();
  const first = collector(1);
  await channel.prefetch(1);
  await channel.consume("events", first.add, { arguments: { "x-stream-offset": "first" } });
  const [{ properties }] = await first.all;
  assert.deepEqual([properties.messageId, properties.headers.kind, properties.headers["x-stream-offset"]], ["1", "order", 0]);
  channel.sendToQueue("events", Buffer.from("crossed"), { correlationId: "c", headers: { region: "eu", "x-stream-filter-value": "eu" } });
  await channel.waitForConfirms();
  const filtered = collector(1);
  const filter = { values: ["eu"], matchUnfiltered: false, postFilterFunc: () => true };
  await client.declareConsumer({ stream: "events", offset: rabbit.Offset.first(), filter }, filtered.add);
  const [crossed] = await filtered.all;
  assert.deepEqual([crossed.content.toString(), crossed.messageProperties.correlationId, crossed.applicationProperties.region], ["crossed", "c", "eu"]);
  await connection.close();

  await client.createSuperStream({ streamName: "invoices" }, undefined, 3);
  const spreader = await client.declareSuperStreamPublisher({ superStream: "invoices" }, (content) => content.toString());
  const spread = collector(30);
  await client.declareSuperStreamConsumer({ superStream: "invoices", consumerRef: "group", offset: rabbit.Offset.first() }, spread.add);
  for (const body of numbers(0, 30)) {
    await spreader.send(Buffer.from(body), {});
  }
  assert.deepEqual((await spread.bodies()).sort(), numbers(0, 30).sort());

  await client.close();
  console.log("passed");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
