import com.rabbitmq.client.*;
import java.io.IOException;
import java.util.*;
import java.util.concurrent.*;

/** A confirmed stream of work, field types, consistent hashing and user-id, through the Java client. */
public class JavaFeatures {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv("AMQP_URL"));
        factory.setAutomaticRecoveryEnabled(false);
        try (Connection connection = factory.newConnection()) {
            stream(confirming(connection));
            fieldTypes(confirming(connection));
            consistentHash(confirming(connection));
            forgedUser(connection.createChannel());
        }
        System.out.println("passed");
    }

    static void stream(Channel channel) throws Exception {
        channel.queueDeclare("stream", true, false, false, Map.of("x-queue-type", "quorum"));
        for (int i = 0; i < 1000; i++) {
            channel.basicPublish("", "stream", MessageProperties.PERSISTENT_BASIC, ("m" + i).getBytes());
        }
        channel.waitForConfirmsOrDie();
        BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
        channel.basicQos(100);
        channel.basicConsume("stream", false, (tag, delivery) -> deliveries.add(delivery), tag -> {});
        for (int i = 0; i < 1000; i++) {
            Delivery delivery = deliveries.take();
            expect("body", new String(delivery.getBody()), "m" + i);
            if (i % 50 == 49) {
                channel.basicAck(delivery.getEnvelope().getDeliveryTag(), true);
            }
        }
    }

    static void fieldTypes(Channel channel) throws Exception {
        Map<String, Object> headers = Map.of(
            "byte", (byte) -1, "short", (short) -2, "int", -3, "long", -4L, "float", 0.5f, "double", 0.25,
            "decimal", new java.math.BigDecimal("1.25"), "time", new Date(1_700_000_000_000L), "list", List.of(1, true));
        String queue = channel.queueDeclare().getQueue();
        channel.basicPublish("", queue, new AMQP.BasicProperties.Builder().headers(headers).build(), new byte[0]);
        channel.waitForConfirmsOrDie();
        expect("headers", channel.basicGet(queue, true).getProps().getHeaders(), headers);
    }

    static void consistentHash(Channel channel) throws Exception {
        List<String> shards = List.of("shard-a", "shard-b");
        channel.exchangeDeclare("sharded", "x-consistent-hash", true);
        for (String shard : shards) {
            channel.queueDeclare(shard, true, false, false, null);
            channel.queueBind(shard, "sharded", "10");
        }
        for (int i = 0; i < 200; i++) {
            channel.basicPublish("sharded", "customer-" + i % 100, null, new byte[0]);
        }
        channel.waitForConfirmsOrDie();
        Map<String, List<String>> homes = new HashMap<>();
        for (String shard : shards) {
            for (GetResponse got; (got = channel.basicGet(shard, true)) != null; ) {
                homes.computeIfAbsent(got.getEnvelope().getRoutingKey(), key -> new ArrayList<>()).add(shard);
            }
        }
        expect("keys", homes.size(), 100);
        expect("where the two messages of a key went", new HashSet<>(homes.values()),
            Set.of(List.of("shard-a", "shard-a"), List.of("shard-b", "shard-b")));
    }

    static void forgedUser(Channel channel) throws Exception {
        CompletableFuture<ShutdownSignalException> closed = new CompletableFuture<>();
        channel.addShutdownListener(closed::complete);
        channel.basicPublish("", "stream", new AMQP.BasicProperties.Builder().userId("another").build(), new byte[0]);
        expect("reply code", ((AMQP.Channel.Close) closed.get().getReason()).getReplyCode(), 406);
    }

    static Channel confirming(Connection connection) throws IOException {
        Channel channel = connection.createChannel();
        channel.confirmSelect();
        return channel;
    }

    static void expect(String what, Object got, Object want) {
        if (!want.equals(got)) {
            throw new AssertionError(what + ": got " + got + ", want " + want);
        }
    }
}
