<?php
// The AMQPLAIN login, header routing, transactions and recover, through php-amqplib.
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

function expect(string $what, $got, $want): void
{
    if ($got !== $want) {
        throw new Exception("$what: got " . json_encode($got) . ', want ' . json_encode($want));
    }
}

function report(string $body, string $format): AMQPMessage
{
    return new AMQPMessage($body, ['delivery_mode' => 2, 'application_headers' => new AMQPTable(['format' => $format])]);
}

$url = parse_url(getenv('AMQP_URL'));
$connection = new AMQPStreamConnection(
    $url['host'], $url['port'], $url['user'], $url['pass'],
    login_method: 'AMQPLAIN', read_write_timeout: 30, channel_rpc_timeout: 30,
);
$channel = $connection->channel();
$ready = fn () => $channel->queue_declare('reports', passive: true)[1];
$channel->queue_declare('reports', durable: true, auto_delete: false);
$channel->queue_bind('reports', 'amq.headers', arguments: new AMQPTable(['x-match' => 'all', 'format' => 'pdf']));

$channel->tx_select();
$channel->basic_publish(report('withdrawn', 'pdf'), 'amq.headers');
$channel->tx_rollback();
foreach (['first' => 'pdf', 'unwanted' => 'csv', 'second' => 'pdf'] as $body => $format) {
    $channel->basic_publish(report($body, $format), 'amq.headers');
}
expect('ready before the commit', $ready(), 0);
$channel->tx_commit();
expect('ready after the commit', $ready(), 2);

$message = $channel->basic_get('reports');
expect('first message', $message->getBody(), 'first');
expect('its headers', $message->get('application_headers')->getNativeData(), ['format' => 'pdf']);
// The rollback takes the ack back, so recover finds the message still held.
$message->ack();
$channel->tx_rollback();
$channel->basic_recover(true);

$received = [];
$channel->basic_consume('reports', callback: function (AMQPMessage $message) use (&$received) {
    $received[$message->getBody()] = $message->isRedelivered();
    $message->ack();
});
while (count($received) < 2) {
    $channel->wait(timeout: 30);
}
ksort($received);
expect('redelivered', $received, ['first' => true, 'second' => false]);
$channel->tx_commit();
$channel->close();
expect('left after committed acks', $connection->channel()->queue_delete('reports'), 0);

$connection->close();
echo "passed\n";
