"""How code publishes to a broker and subscribes to it. `Idiom` explains the columns."""

from dataclasses import dataclass

from polyharness_graph.apis.idioms import JVM, SCRIPT, Idiom, Table


@dataclass(frozen=True)
class Publish(Idiom):
    """To the topic, queue or routing key in `at`."""

    exchange: str = ""


@dataclass(frozen=True)
class Subscribe(Idiom):
    exchange: str = ""


@dataclass(frozen=True)
class Ask(Idiom):
    """Sends a request over a broker and waits for the reply. That is a call, so the sender is the one who depends."""


@dataclass(frozen=True)
class Bind(Idiom):
    """The queue gets what is published to the exchange under the key in `at`."""

    exchange: str = ""
    queue: str = ""


@dataclass(frozen=True)
class PublishType(Idiom):
    """The topic is the type of the message: the call's type argument, or the type of the argument in `at`."""


@dataclass(frozen=True)
class SubscribeType(Idiom):
    """To the call's first type argument, the types that it lists, or the type that an annotated handler takes."""


@dataclass(frozen=True)
class AskType(Idiom):
    """Its first type argument is the request."""


BROKER = (
    r"kafka|sarama|amqp|rabbit|pika|nats|\bstan\b|jetstream|redis|sqs|sns|pub_?sub|mqtt|pulsar|jms|nsq|dapr|broker"
    r"|service_?bus|event_?(?:bus|hub)|message_?(?:bus|queue)|rocketmq|stomp|producer|consumer|publisher|subscriber"
    r"|capsubscribe|watermill|microservices"
)
_AMQP = "amqp|rabbit|pika|bunny|channel|lapin"
_TOPIC = "topic topics topicname topicarn subject queue queuename queueurl channel destination stream"
_NEST = "client(?:proxy|kafka|rmq|nats)"
_CONNECTION_FIRST = r"^\w+\((?:channel|ch|conn|connection|producer|client), ?[\"'\w][^,]*,[^)]"
_THIRD = r"^[^,]*,[^,]*,"

CALLS: Table[Idiom] = Table(
    # RabbitMQ
    Publish("basicpublish", "routingkey 2", "exchange 1", languages="php"),
    Publish("basicpublish", "routingkey 1", "exchange 0"),
    Publish("publishwith(?:deferredconfirmwith)?context", "2", "1", languages="go"),
    Publish("publish", "1", "0", languages=f"go {SCRIPT}", sign="amqp|rabbit|assertexchange", shape=_THIRD,
            unless="nats|redis"),
    Publish("publish", "routingkey", "exchange", shape="routing_?key"),
    Publish("convert(?:and)?send(?:andreceive\\w*)?|send", "1", "0", on="rabbit|amqp", shape=_THIRD, languages=JVM),
    Publish("convert(?:and)?send(?:andreceive\\w*)?", unless="simp|messagingtemplate|socket", languages=JVM),
    Publish("publish|send(?:message)?", "2", "1", on="rabbit|amqp", shape=r'^\w+\(\s*[a-z]\w*,\s*"[^,]*,',
            languages=JVM),
    Publish("sendtoqueue"),
    Subscribe("basicconsume|setqueuenames|addqueuenames|receiveandconvert", "queue 0"),
    Subscribe("consume|iterator|subscribe", "receiver", on="queue", languages="python ruby", sign="aio_pika|bunny"),
    Publish("publish", "receiver", on="queue|fanout", languages="ruby", sign="bunny"),
    Subscribe("consumewithcontext", "1", languages="go"),
    Bind("queuebind", "routingkey 1", "exchange 2", "0", languages="go"),
    Bind("queuebind|bindqueue", "routingkey 2", "exchange 1", "queue 0"),
    Bind("bind", "routingkey 1", "exchange 0", on="queue", languages="python ruby", sign=_AMQP),
    # Dapr, Spring Cloud Stream
    Publish("publishevent", "2", sign="dapr", languages="go"),
    Publish("publishevent", "topicname 1", sign="dapr", shape=_THIRD),
    Publish("publish", "1", on=r"\.pubsub\b", sign="dapr"),
    Subscribe("subscribe|withtopic", "topic 1", sign="dapr", shape=","),
    Publish("send", on="bridge", languages=JVM),
    # Kafka
    Publish("producerrecord|producermessage|writer|writerconfig|produce|sendandwait|producesync", "topic 0",
            sign="kafka|sarama"),
    Publish("message|record|topicpartition", "topic", languages="go", sign=r"writemessages|produce"),
    Publish("setheader", "1", languages=JVM, sign="kafka", shape=r"^\w+\((?:kafkaheaders\.)?topic,"),
    Publish("to", languages=JVM, sign="kstream"),
    Subscribe("stream|table|globaltable", languages=JVM, sign="kstream|streamsbuilder"),
    Subscribe("(?:aio)?kafkaconsumer", languages="python"),
    Subscribe("readerconfig|consumepartition|consumetopics|subscribetopics|subscription", "topic grouptopics 0",
              sign="kafka|sarama|dapr"),
    Subscribe("consume", "1", languages="go", sign="sarama"),
    # SQS and SNS, Azure Service Bus, Google Pub/Sub, AMQP 1.0
    Publish(r"(?:sendmessage(?:batch)?|publish(?:batch)?)(?:command|input|request)?", "queueurl topicarn",
            shape="queue_?url|topic_?arn"),
    Subscribe(r"receivemessage(?:command|input|request)?", "queueurl 0", sign="sqs"),
    Subscribe("create", "queueurl", sign="sqs-consumer"),
    Bind("subscribe(?:command|input)?", "", "topicarn", "endpoint", shape="topic_?arn"),
    Publish("(?:with)?topicarn", languages=JVM, sign="publishrequest"),
    Publish("(?:with)?queueurl", languages=JVM, on="sendmessage"),
    Subscribe("(?:with)?queueurl", languages=JVM, on="receivemessage"),
    Publish("newsender|opensender", "1 0", languages="go"),
    Subscribe("newreceiver", "1", languages="go", sign="amqp"),
    Publish("createsender|get(?:queue|topic)sender|createproducer", f"{_TOPIC} 0", sign=BROKER),
    Subscribe("createprocessor|createreceiver|newreceiverfor\\w+|get(?:queue|subscription)receiver", f"{_TOPIC} 0",
              sign=BROKER),
    Publish("topic", sign=r"\.publish(?:message|json)?\(|newproducer", on="pubsub|client"),
    # Redis, and the job queues on it
    Publish("xadd(?:args)?|[lr]push|listleftpush|listrightpush|streamadd", "stream 0", sign="redis",
            languages=f"python ruby csharp {SCRIPT} {JVM}"),
    Subscribe("b[lr]pop|brpoplpush|listleftpop|listrightpop|streamread(?:group)?|xgroupcreate", sign="redis"),
    Subscribe("(?:channel|pattern)topic", sign="addmessagelistener"),
    Publish("publish|[lr]push", "1", languages="go", shape=r"^\w+\((?:ctx|context\.|c\.)", sign=BROKER),
    Subscribe(r"p?subscribe|queuesubscribe|consume\w*", "1", languages="go", shape=r"^\w+\((?:ctx|context\.|c\.)",
              sign=BROKER),
    Publish("queue", languages=SCRIPT, sign=r"""["']bull(?:mq)?["'][^\0]*\.add\("""),
    Subscribe("worker", languages=SCRIPT, sign="bullmq"),
    # Buses that go by type: MassTransit, NServiceBus, Rebus, EasyNetQ, Axon, Eventuate and home-made ones
    SubscribeType("(?:add)?(?:subscription|subscribe)(?:event|command|to\\w*)?|respond|connectconsumer",
                  languages="csharp", shape=r"^\w+<"),
    SubscribeType("toobject|deserialize(?:object)?", languages="csharp", shape=r"^\w+<",
                  sign=r"class \w+[^{]*(?:messagehandler|consumer|subscriber|listener)"),
    SubscribeType(r"\w*(?:listen|subscri)\w*", languages="csharp", shape=r"typeof\("),
    SubscribeType("onevent|onmessage|subscribe", languages=JVM, shape=r"^\w+\(\w+(?:\.|::)class"),
    PublishType(r"publish\w*|(?:add|save)\w*(?:integration|outbox)\w*", languages="csharp", unless="mediat",
                shape=r'^[^(]*\((?!\s*["$])'),
    PublishType("send|schedule\\w*", languages="csharp", on="bus|endpoint|broker|session|context|event",
                unless="mediat|hub|clients"),
    AskType("request", languages="csharp", on="bus|rpc|requestclient", shape=r"^\w+<"),
    Publish("withchannel", sign="eventuate"),
    Subscribe("fromchannel", sign="eventuate"),
    # NestJS, and requests over NATS
    Publish("emit", "cmd 0", languages=SCRIPT, sign=_NEST, unless="emitter|socket"),
    Ask("send", "cmd 0", languages=SCRIPT, sign=_NEST, shape=",", unless=r"\bres\b|response|socket|producer"),
    Ask("requestwithcontext", "1", sign="nats"),
    Ask("request", "subject 0", sign="nats", on=r"nats|\bnc\b|conn"),
    # Wrappers that are given the connection first
    Publish(r"publish\w*|produce\w*", "1", shape=_CONNECTION_FIRST),
    Subscribe(r"subscribe\w*|consume\w*", "1", sign=BROKER, shape=_CONNECTION_FIRST),
    # What Kafka, NATS, Redis, MQTT, JMS and their wrappers have in common
    Publish(r"publish(?:er|message|event|msg|to\w+|json)?|produce(?:message|event)?", f"{_TOPIC} 0", sign=BROKER),
    Publish(r"(?:a?sync)?send(?:message|event|default|batch)?|emit", f"{_TOPIC} 0", sign=BROKER,
            on=r"kafka|produc|jms|rabbit|amqp|sqs|sns|nats|\bnc\b|pulsar|rocketmq|broker|publisher|queue"),
    Subscribe(r"(?:p|queue|chan|pull)?subscribe(?:sync|to\w*)?|consume(?:messages?|from\w+)?|subscriber",
              f"{_TOPIC} 0", sign=BROKER),
)  # fmt: skip

ANNOTATIONS: Table[Idiom] = Table(
    Subscribe("(?:kafka|jms|sqs|pulsar|rabbit|rocketmqmessage)listener",
              "topics topic queues queuenames destination value 0"),
    Subscribe("(?:event|message)pattern|capsubscribe|(?:servicebus|queue|rabbitmq)trigger|sqsmessagehandler", "cmd 0"),
    Subscribe("rabbit(?:subscribe|rpc)", "routingkey queue", "exchange"),
    Subscribe("topic", "name 1", sign="dapr"),
    Publish("topic|subject|binding", sign=r"@(?:kafka|nats|rabbit)client\b"),
    Subscribe("topic|subject|queue", "value 0", sign=r"micronaut[^\0]*@(?:kafka|nats|rabbit)listener"),
    Subscribe("processor", sign="nestjs/bull"),
    Publish("sendto", sign="kafka|rabbit|jms"),
    SubscribeType("(?:saga)?eventhandler", sign="axonframework"),
    annotations=True,
)  # fmt: skip

HANDLERS = (
    r"(?:I(?:Consumer|Consume|ConsumeAsync|HandleMessages|AmStartedByMessages|AmInitiatedBy|DistributedEventHandler"
    r"|(?:Integration|External)?EventHandler|MessageHandler)|public Event)<(?:[\w.]+\.)?(\w+)>"
)
"""The interfaces by which a class subscribes to a type."""
MESSAGES = r"new (?:[\w.]+\.)?(\w+(?<!Domain)Event)\s*[({]"
FACTS = r"new ([A-Z]\w+[a-z]ed)\s*[({]"
"""Whoever makes an event publishes it, though often through an outbox, far from where it is made.

An event is named so, or in the past tense in a file that uses a namespace of events.
"""
