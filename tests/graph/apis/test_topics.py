import pytest

from polyharness_graph.export.diagram import Diagram
from polyharness_graph.export.notations import to_mermaid
from polyharness_graph.export.selection import select
from tests.graph.apis.services import graph_of, links


def java(members):
    return {"A.java": f"import org.springframework.kafka.*;\nclass A {{\n{members}\n}}"}


def go(body, library):
    return {"a.go": f'package a\nimport "{library}"\nfunc f() {{\n{body}\n}}'}


KAFKA = java('void f() { kafkaTemplate.send("paid", key, event); }')
LISTENER = java('@KafkaListener(topics = {"sent", "paid"}, groupId = "g") void f() {}')
RABBIT = java('void f() { rabbitTemplate.convertAndSend("shop", "order.paid", event); }')
SNS = {"a.py": 'sns.publish(TopicArn="arn:aws:sns:eu:1:paid", Message=text)'}
SQS = {"a.ts": "sqs.send(new ReceiveMessageCommand({ QueueUrl: 'https://sqs.example/1/mails' }))"}
BOUND = """
    @Bean Queue mails() { return new Queue("mails", true); }
    @Bean TopicExchange shop() { return new TopicExchange("shop"); }
    @Bean Binding b(Queue mails) { return BindingBuilder.bind(mails).to(shop()).with("%s"); }
    @RabbitListener(queues = "mails") void f() {}
"""
PAIRS = {
    "spring kafka": (KAFKA, LISTENER, "paid"),
    "kafkajs to kafka-go": (
        {"a.js": "await producer.send({ topic: 'paid', messages })"},
        go('kafka.NewReader(kafka.ReaderConfig{Topic: "paid"})', "kafka-go"),
        "paid",
    ),
    "sarama to kafka-python": (
        go('p.SendMessage(&sarama.ProducerMessage{Topic: "paid"})', "sarama"),
        {"a.py": "from kafka import KafkaConsumer\nKafkaConsumer('paid', group_id='a')"},
        "paid",
    ),
    "constants and settings": (
        java("void f() { producer.send(new ProducerRecord<>(Topics.PAID.getName(), event)); }")
        | {"Topics.java": 'enum Topics { SENT("sent"), PAID("paid"); }'},
        java('@KafkaListener(topics = "${app.topics.in}") void f() {}')
        | {"application.yml": "app.topics:\n  in: paid"},
        "paid",
    ),
    "declared queues": (
        go('q, err := ch.QueueDeclare("mails", true)\nch.Publish("", q.Name, false, false, body)', "amqp091"),
        {"a.py": "import aio_pika\nqueue = await channel.declare_queue('mails')\nawait queue.consume(handle)"},
        "mails",
    ),
    "micronaut": (
        {"A.java": '@KafkaClient interface A { @Topic("paid") void paid(Event e); }'},
        {"A.java": 'import io.micronaut.*;\n@KafkaListener class A { @Topic("paid") void paid(Event e) {} }'},
        "paid",
    ),
    "a list of types": (
        {"A.cs": "class A { void F() { bus.PublishMessage(Paid(order)); } OrderPaid Paid(Order o) => null; }"},
        {"A.cs": "class A { void F() { app.UseRabbitListeners(typeof(OrderSent), typeof(OrderPaid)); } }"},
        "OrderPaid",
    ),
    "a function in another file": (
        KAFKA,
        go("group.ConsumeTopic(ctx, s.getGroupTopics(), handle)", "kafka")
        | {"b.go": 'package a\nfunc (s *S) getGroupTopics() []string {\nreturn []string{"sent", "paid"}\n}'},
        "paid",
    ),
    "a wrapper that is given the channel": ({"a.js": "PublishMessage(channel, 'paid', body)"}, LISTENER, "paid"),
    "a wrapper": (
        java('void a() { to("sent"); to("paid"); } void to(String topic) { kafkaTemplate.send(topic, e); }'),
        java('@KafkaListener(topics = "paid") void f() {}'),
        "paid",
    ),
    "a header": (java('void f() { withPayload(e).setHeader(KafkaHeaders.TOPIC, "paid"); }'), LISTENER, "paid"),
    "an exchange with a binding": (RABBIT, java(BOUND % "order.*"), "order.paid"),
    "a binding in an annotation": (
        RABBIT,
        java(
            '@RabbitListener(bindings = @QueueBinding(value = @Queue("q"),'
            ' exchange = @Exchange("shop"), key = "order.#")) void f() {}'
        ),
        "order.paid",
    ),
    "a fanout to a queue with no name": (
        {"a.js": "require('amqplib'); channel.publish('news', '', body)"},
        {"a.py": "channel.queue_bind(exchange='news', queue=result.method.queue)"},
        "news",
    ),
    "the default exchange": (
        {"a.py": "channel.basic_publish(exchange='', routing_key='mails', body=text)"},
        go('ch.Consume("mails", "", true, false, false, false, nil)', "amqp091"),
        "mails",
    ),
    "sns to sqs": (
        SNS,
        SQS
        | {
            "main.tf": """
                resource "aws_sqs_queue" "inbox" {
                  name = "mails"
                }
                resource "aws_sns_topic_subscription" "a" {
                  topic_arn = "arn:aws:sns:eu:1:paid"
                  endpoint  = aws_sqs_queue.inbox.arn
                }
            """
        },
        "paid",
    ),
    "serverless": (SNS, {"serverless.yml": "functions:\n  mail:\n    events:\n      - sns: paid"}, "paid"),
    "nats": (
        go('nc.Publish("order.paid", data)', "nats"),
        {"a.js": "require('nats'); nc.subscribe('order.>')"},
        "order.paid",
    ),
    "redis": (
        go('rdb.Publish(ctx, "paid", data)', "redis"),
        {"a.py": "import redis\npubsub.subscribe('paid')"},
        "paid",
    ),
    "spring cloud stream": (
        java('void f() { streamBridge.send("pay-out-0", event); }')
        | {"application.properties": "spring.cloud.stream.bindings.pay-out-0.destination=paid"},
        {"application.yml": "spring.cloud.stream.bindings:\n  mail-in-0:\n    destination: paid,sent"},
        "paid",
    ),
    "dapr": (
        {"A.cs": 'class A { void F() { daprClient.PublishEventAsync("bus", "paid", e); } }'},
        {"A.cs": 'using Dapr;\nclass A { [Topic("bus", "paid")] void F() {} }'},
        "paid",
    ),
    "nestjs": (
        {"a.ts": "class A { constructor(private client: ClientProxy) {} f() { this.client.emit('paid', {}) } }"},
        {"a.ts": "class A { @EventPattern('paid') f() {} }"},
        "paid",
    ),
    "masstransit": (
        {"A.cs": "class A { void F() { var e = mapper.Map<OrderPaid>(order); bus.Publish(e); } }"},
        {"A.cs": "class A : IConsumer<Contracts.OrderPaid> {}"},
        "OrderPaid",
    ),
    "an outbox": (
        {"A.cs": "class A { void F() { outbox.Keep(new OrderPaidEvent(id)); } }"},
        {"A.cs": "class A { void F() { bus.AddSubscription<OrderPaidEvent, Handler>(); } }"},
        "OrderPaidEvent",
    ),
    "a bus that takes the type's name": (
        {"A.cs": "class A { void F() { OrderPaid e = order.Paid(); bus.PublishMessageAsync(e.MessageType, e); } }"},
        {"A.cs": "class A : IMessageHandlerCallback { void F() { Handle(body.ToObject<OrderPaid>()); } }"},
        "OrderPaid",
    ),
    "an event in the past tense": (
        {"A.cs": "using Shop.Events;\nclass A { void F() { Raise(new OrderShipped(id)); } }"},
        {"A.cs": "class A : IHandleMessages<OrderShipped> {}"},
        "OrderShipped",
    ),
    "a shared package": (
        {"a.ts": "class PaidPublisher extends Publisher<Paid> { readonly subject = Subjects.OrderPaid; }"},
        {"a.ts": "class PaidListener extends Listener<Paid> { subject: Subjects.OrderPaid = Subjects.OrderPaid; }"},
        "{Subjects.OrderPaid}",
    ),
    "one variable": (
        {"a.js": "require('amqplib'); ch.sendToQueue(process.env.MAIL_QUEUE, body)"},
        {"a.py": "ch.basic_consume(queue=os.environ['MAIL_QUEUE'])"},
        "{MAIL_QUEUE}",
    ),
    "asyncapi": (
        {"asyncapi.yaml": "asyncapi: 2.6.0\nchannels:\n  paid:\n    subscribe: {}"},
        {
            "asyncapi.yaml": """
                asyncapi: 3.0.0
                channels: {a: {address: paid}}
                operations: {mail: {action: receive, channel: {$ref: '#/channels/a'}}}
            """
        },
        "paid",
    ),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_a_subscriber_depends_on_the_publisher(pair):
    publisher, subscriber, topic = PAIRS[pair]
    edges = graph_of({"orders": publisher, "mail": subscriber}).edges
    assert {(edge.consumer, edge.producer, edge.kind, edge.name) for edge in edges} == {
        ("mail", "orders", "queue", topic)
    }


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (RABBIT, java(BOUND % "user.*")),
        (LISTENER, LISTENER),
        ({"a.js": "emitter.emit('paid'); store.publish('paid')"}, LISTENER),
        ({"a.js": "kafka; producer.send({ topic: process.env.TOPIC })"}, {"a.py": "KafkaConsumer(os.getenv('TOPIC'))"}),
        ({"A.cs": "class A : IEventHandler<SavedEvent> { object e = new SavedEvent(); }"},) * 2,
    ],
)
def test_these_share_no_topic(one, other):
    assert links({"a": one, "b": other}) == []


def test_a_request_over_a_broker_is_a_call_to_its_handler():
    web = {"a.ts": "class A { constructor(private pets: ClientProxy) {} f() { this.pets.send({ cmd: 'find' }, 1) } }"}
    pets = {"a.ts": "class A { @MessagePattern({ cmd: 'find' }) f() {} }"}
    [edge] = graph_of({"web": web, "pets": pets}).edges
    assert (edge.consumer, edge.producer, edge.kind, edge.name) == ("web", "pets", "api", "find")


def test_a_typed_request_is_a_call_and_no_event():
    web = {"A.cs": "class A { void F() { bus.Request<PetWantedEvent, Reply>(new PetWantedEvent()); } }"}
    assert links({"web": web, "pets": {"A.cs": "class A : IConsumer<PetWantedEvent> {}"}}) == [
        "web > pets: PetWantedEvent"
    ]


def test_a_queue_edge_is_selected_and_drawn_by_its_kind():
    graph = graph_of({"orders": KAFKA, "mail": LISTENER})
    assert select(graph, kinds=["api"]).edges == []
    assert 'n0 -.->|"paid"| n1' in to_mermaid(Diagram.of(select(graph, kinds=["queue"])))


def test_a_deployment_decides_a_topic():
    compose = "services:\n  mail:\n    image: acme/mail\n    environment: [TOPIC=paid]"
    mail = {"a.py": "KafkaConsumer(os.getenv('TOPIC', 'sent'))"}
    assert links({"orders": KAFKA, "mail": mail, "deploy": {"compose.yaml": compose}}) == ["mail > orders: paid"]


@pytest.mark.parametrize("query", ["order.paid", "topic:order.paid", "shop", "queue:mails"])
def test_a_topic_can_be_asked_for_by_its_key_its_exchange_or_its_queue(query):
    answer = graph_of({"orders": RABBIT, "mail": java(BOUND % "order.*"), "other": LISTENER}).affected(query)
    assert (answer.kind, answer.producers, answer.waves) == ("api", ["orders"], [["mail"]])
    assert [(user.repo, user.manifest, user.line, user.ecosystem) for user in answer.direct] == [
        ("mail", "A.java", 7, "queue")
    ]


def test_subscribers_are_found_though_the_publisher_is_not_indexed():
    answer = graph_of({"mail": LISTENER}).affected("paid")
    assert (answer.producers, [user.repo for user in answer.direct]) == ([], ["mail"])


def test_a_repo_affects_its_subscribers():
    assert [user.repo for user in graph_of({"orders": KAFKA, "mail": LISTENER}).affected("orders").direct] == ["mail"]
