// The pipeline of examples/orders in the DSL of Kafka Streams, which repartitions the payments, and the orders before
// each of the two tables. JSON is read and written only at the ends; the stores and the repartition topics are binary.

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.Stores;

public class Orders {
    static final Duration WAIT = Duration.ofMinutes(15), DISORDER = Duration.ofSeconds(10), TOLERANCE = Duration.ofHours(24);
    static final ObjectMapper JSON = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    // A Row has the fields of all four inputs, and serves as an order's status too.
    public static class Row {
        public String id = "", customer = "", currency = "", order = "", payment = "", name = "";
        public long rate, at;
    }

    public record Paid(String id, String payment, String name, long rate) {}

    public record Unpaid(String id) {}

    static final ObjectReader READER = JSON.readerFor(Row.class);
    static final Serde<String> TEXT = Serdes.String();
    static final Serde<Row> ROW = Serdes.serdeFrom((topic, row) -> pack(row), (topic, bytes) -> unpack(bytes));

    static void build(StreamsBuilder builder, String orders, String payments, String customers, String rates, String paid, String unpaid) {
        KTable<String, String> names = read(builder, customers).mapValues(c -> c.name)
            .toTable(Materialized.<String, String>as(Stores.inMemoryKeyValueStore("names")).withKeySerde(TEXT).withValueSerde(TEXT).withCachingDisabled());
        KTable<String, Long> prices = read(builder, rates).mapValues(r -> r.rate)
            .toTable(Materialized.<String, Long>as(Stores.persistentVersionedKeyValueStore("rates", TOLERANCE)).withKeySerde(TEXT).withValueSerde(Serdes.Long()));

        KStream<String, String> payers = read(builder, payments).selectKey((id, p) -> p.order).mapValues(p -> p.id);
        KStream<String, Row> status = read(builder, orders).leftJoin(payers, (o, payment) -> {
            o.payment = payment == null ? "" : payment;
            return o;
        }, JoinWindows.ofTimeDifferenceAndGrace(WAIT, DISORDER).before(Duration.ZERO), StreamJoined.with(TEXT, ROW, TEXT));

        status.filter((id, s) -> s.payment.isEmpty()).mapValues(s -> write(new Unpaid(s.id))).to(unpaid, Produced.with(TEXT, Serdes.ByteArray()));
        status.filter((id, s) -> !s.payment.isEmpty())
            .process(ByCustomer::new)
            .leftJoin(names, (s, name) -> {
                s.name = name == null ? "" : name;
                return s;
            }, Joined.with(TEXT, ROW, TEXT))
            .selectKey((customer, s) -> s.currency)
            .leftJoin(prices, (s, rate) -> new Paid(s.id, s.payment, s.name, rate == null ? 0 : rate), Joined.with(TEXT, ROW, Serdes.Long()))
            .selectKey((currency, p) -> p.id())
            .mapValues(p -> write(p))
            .to(paid, Produced.with(TEXT, Serdes.ByteArray()));
    }

    // A join's result has the later of its rows' times, and the rate must be that at the order's.
    static class ByCustomer extends ContextualProcessor<String, Row, String, Row> {
        @Override
        public void process(Record<String, Row> r) {
            context().forward(new Record<>(r.value().customer, r.value(), r.value().at));
        }
    }

    static KStream<String, Row> read(StreamsBuilder builder, String topic) {
        return builder.stream(topic, Consumed.with(TEXT, Serdes.ByteArray())).mapValues(bytes -> {
            StreamsWorker.count();
            try {
                return READER.<Row>readValue(bytes);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    static byte[] write(Object result) {
        try {
            return JSON.writeValueAsBytes(result);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static byte[] pack(Row r) {
        if (r == null) {
            return null;
        }
        byte[] text = String.join("\n", r.id, r.customer, r.currency, r.payment, r.name).getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(8 + text.length).putLong(r.at).put(text).array();
    }

    static Row unpack(byte[] bytes) {
        if (bytes == null) {
            return null;
        }
        String[] fields = new String(bytes, 8, bytes.length - 8, StandardCharsets.UTF_8).split("\n", -1);
        Row r = new Row();
        r.at = ByteBuffer.wrap(bytes).getLong();
        r.id = fields[0];
        r.customer = fields[1];
        r.currency = fields[2];
        r.payment = fields[3];
        r.name = fields[4];
        return r;
    }
}
