// Does tasks until it is stopped.
const amqp = require("amqplib");

async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://guest:guest@localhost:5672/");
  const channel = await connection.createChannel();
  await channel.assertQueue("tasks", { durable: true, arguments: { "x-replication-factor": 2 } });
  await channel.prefetch(10);

  await channel.consume("tasks", (task) => {
    if (task === null) throw new Error("the broker ended the subscription");
    console.log("done", task.content.toString());
    // Acknowledge last, so that a crash hands the task to another worker.
    channel.ack(task);
  });
}

main();
