// The Kafka Streams side of the benchmark on Kafka, and the twin of worker/main.go.
// main.go describes its arguments and its output, and input.go the records.

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

public class StreamsWorker {
    static final long WAIT = 10_000, INTERVAL = 5_000, DISORDER = 2_000;
    static final byte CLICK = 2;
    static final AtomicLong taken = new AtomicLong();

    public static void main(String[] args) throws InterruptedException {
        String workload = args[0], broker = args[1], group = args[2], left = args[3], right = args[4], out = args[5], dir = args[6];
        boolean onDisk = !dir.isEmpty();

        Properties p = new Properties();
        p.put("bootstrap.servers", broker);
        p.put("application.id", group);
        p.put("processing.guarantee", "exactly_once_v2");
        p.put("commit.interval.ms", 1000);
        p.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
        p.put("state.dir", onDisk ? dir : "streams");
        p.put("dsl.store.suppliers.class", "org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$"
            + (onDisk ? "RocksDB" : "InMemory") + "DslStoreSuppliers");
        p.put("statestore.cache.max.bytes", 32 << 20);
        p.put("producer.batch.size", 256 << 10);
        p.put("consumer.session.timeout.ms", 10_000);
        p.put("consumer.heartbeat.interval.ms", 1000);

        StreamsBuilder builder = new StreamsBuilder();
        if (workload.equals("waitclick")) {
            waitClick(builder, left, right, out, onDisk);
        } else if (workload.equals("orders")) {
            // A join waits for its repartition topic over a commit, or it would run ahead of that in every replay.
            p.put("max.task.idle.ms", 2000);
            Orders.build(builder, left, right, group + "-customers", group + "-rates", out, group + "-unpaid");
        } else {
            interval(builder, left, right, out);
        }
        KafkaStreams streams = new KafkaStreams(builder.build(), p);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofSeconds(15))));
        streams.start();

        for (String last = ""; streams.state() != KafkaStreams.State.ERROR; Thread.sleep(250)) {
            String line = "partitions";
            if (streams.state() == KafkaStreams.State.RUNNING) {
                line += streams.metadataForLocalThreads().stream().flatMap(t -> t.activeTasks().stream())
                    .map(t -> t.taskId().partition()).sorted().map(n -> " " + n).collect(Collectors.joining());
            }
            if (!line.equals(last)) {
                System.out.println(line);
            }
            last = line;
        }
        System.exit(1);
    }

    static void count() {
        long n = taken.incrementAndGet();
        if (n % 10_000 == 0) {
            System.out.println("taken " + n);
        }
    }

    // The interval join is the DSL's own.
    static void interval(StreamsBuilder builder, String left, String right, String out) {
        var longs = Consumed.with(Serdes.Long(), Serdes.Long());
        KStream<Long, Long> lefts = builder.stream(left, longs).peek((k, v) -> count());
        KStream<Long, Long> rights = builder.stream(right, longs).peek((k, v) -> count());
        lefts.join(rights, (l, r) -> ByteBuffer.allocate(16).putLong(l).putLong(r).array(),
                JoinWindows.ofTimeDifferenceAndGrace(Duration.ofMillis(INTERVAL), Duration.ofMillis(DISORDER)),
                StreamJoined.with(Serdes.Long(), Serdes.Long(), Serdes.Long()))
            .to(out, Produced.with(Serdes.Long(), Serdes.ByteArray()));
    }

    // The DSL has no window that starts at a time in the key, so wait-click is a processor with one store.
    static void waitClick(StreamsBuilder builder, String left, String right, String out, boolean onDisk) {
        var store = Stores.keyValueStoreBuilder(
            onDisk ? Stores.persistentKeyValueStore("seen") : Stores.inMemoryKeyValueStore("seen"), Serdes.Bytes(), Serdes.ByteArray());
        // In front of a store in memory the record cache only costs time.
        builder.addStateStore(onDisk ? store.withCachingEnabled() : store);
        builder.stream(List.of(left, right), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
            .process(WaitClick::new, "seen")
            .to(out, Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    }

    // The store's key is the hit's time and then its id, so the hits that are due are one range, and no second
    // store of timers is needed. Its value is the time of the show, that of the click, and then the payload.
    static class WaitClick implements Processor<byte[], byte[], byte[], byte[]> {
        ProcessorContext<byte[], byte[]> context;
        KeyValueStore<Bytes, byte[]> store;
        long closed; // Hits before this time are gone. Starting a scan here spares RocksDB their tombstones.

        @Override
        public void init(ProcessorContext<byte[], byte[]> context) {
            this.context = context;
            store = context.getStateStore("seen");
            context.schedule(Duration.ofMillis(500), PunctuationType.STREAM_TIME, this::closeDue);
        }

        @Override
        public void process(Record<byte[], byte[]> r) {
            count();
            byte[] value = r.value();
            long hitTime = ByteBuffer.wrap(value).getLong();
            if (r.timestamp() >= hitTime + WAIT || hitTime < closed) {
                return;
            }
            Bytes key = Bytes.wrap(ByteBuffer.allocate(8 + r.key().length).putLong(hitTime).put(r.key()).array());
            byte[] old = store.get(key);
            byte[] seen = old == null ? new byte[16] : old.clone();
            if (value.length == 9) {
                ByteBuffer.wrap(seen).putLong(value[8] == CLICK ? 8 : 0, r.timestamp());
            } else {
                seen = Arrays.copyOf(seen, 8 + value.length);
                System.arraycopy(value, 8, seen, 16, value.length - 8);
            }
            store.put(key, seen);
        }

        void closeDue(long streamTime) {
            long until = streamTime - DISORDER - WAIT;
            if (until <= closed) {
                return;
            }
            List<Bytes> done = new ArrayList<>();
            try (var due = store.range(timeKey(closed), timeKey(until))) {
                while (due.hasNext()) {
                    var entry = due.next();
                    byte[] key = entry.key.get(), seen = entry.value;
                    done.add(entry.key);
                    if (seen.length > 16 && ByteBuffer.wrap(seen).getLong() != 0) {
                        byte[] result = ByteBuffer.allocate(8 + seen.length).put(key, 0, 8).put(seen).array();
                        context.forward(new Record<>(Arrays.copyOfRange(key, 8, key.length), result, streamTime));
                    }
                }
            }
            for (Bytes key : done) {
                store.put(key, null); // delete would first read the old value
            }
            closed = until;
        }

        static Bytes timeKey(long time) {
            return Bytes.wrap(ByteBuffer.allocate(8).putLong(time).array());
        }
    }
}
