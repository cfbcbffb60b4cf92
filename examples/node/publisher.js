// Sends each of its arguments as a task.
const amqp = require("amqplib");

async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://guest:guest@localhost:5672/");
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue("tasks", { durable: true, arguments: { "x-replication-factor": 2 } });

  for (const task of process.argv.slice(2)) {
    channel.sendToQueue("tasks", Buffer.from(task), { persistent: true });
    // A task is safe only once it is confirmed.
    await channel.waitForConfirms();
    console.log("sent", task);
  }
  await connection.close();
}

main();
