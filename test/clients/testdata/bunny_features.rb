# Routing between exchanges, a length limit and a single active consumer, through Bunny.
require "bunny"

def expect(what, got, want)
  abort "#{what}: got #{got.inspect}, want #{want.inspect}" unless got == want
end

def drain(queue)
  Array.new(queue.message_count) { queue.pop.last }
end

connection = Bunny.new(ENV.fetch("AMQP_URL"), automatically_recover: false).start
channel = connection.create_channel
channel.confirm_select

strays = channel.queue("strays", durable: true).bind(channel.fanout("unrouted"))
events = channel.topic("events", arguments: { "alternate-exchange" => "unrouted" })
billing = channel.fanout("billing").bind(events, routing_key: "order.*.paid")
invoices = channel.queue("invoices", durable: true).bind(billing)
events.publish("paid", routing_key: "order.7.paid", persistent: true)
events.publish("lost", routing_key: "order.7.lost", persistent: true)
expect "confirms", channel.wait_for_confirms, true
expect "invoices", drain(invoices), ["paid"]
expect "strays", drain(strays), ["lost"]

latest = channel.queue("latest", durable: true, arguments: { "x-max-length" => 2 })
%w[a b c d].each { |body| latest.publish(body) }
expect "confirms", channel.wait_for_confirms, true
expect "what the limit kept", drain(latest), %w[c d]

arguments = { "x-single-active-consumer" => true }
ordered = channel.queue("ordered", durable: true, arguments: arguments)
received = Thread::Queue.new
first, = %i[first second].map do |name|
  queue = connection.create_channel.queue("ordered", durable: true, arguments: arguments)
  queue.subscribe { |_, _, body| received << [name, body] }
end
%w[1 2 3].each { |body| ordered.publish(body) }
expect "deliveries", Array.new(3) { received.pop }, [[:first, "1"], [:first, "2"], [:first, "3"]]
first.cancel
ordered.publish("4")
expect "delivery after the cancel", received.pop, [:second, "4"]

begin
  connection.create_channel.queue("missing", passive: true)
  abort "found a queue that nobody declared"
rescue Bunny::NotFound => e
  expect "refusal", e.message, "NOT_FOUND - no queue 'missing' in vhost '/'"
end

connection.close
puts "passed"
