import static java.time.Duration.ofMillis;

import java.util.Properties;
import java.util.function.BiFunction;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

/** The cases of main.go, in Kafka Streams. An event is its side, its time in milliseconds and its key. */
public class Cases {
    public static void main(String[] args) {
        var around = JoinWindows.ofTimeDifferenceAndGrace(ofMillis(2), ofMillis(100));
        play("left join", "L110:b L100:a R101:a",
            (builder, left) -> left.leftJoin(builder.<String, String>stream("R"), Cases::pair, around));

        var before = JoinWindows.ofTimeDifferenceWithNoGrace(ofMillis(3)).after(ofMillis(0));
        play("look back", "R100:a R103:b L103:a",
            (builder, left) -> left.join(builder.<String, String>stream("R"), Cases::pair, before));

        var versions = Stores.persistentVersionedKeyValueStore("versions", ofMillis(1000));
        play("late row", "R100:a R180:a L200:a L150:a L300:b",
            (builder, left) -> left.join(builder.table("R", Materialized.<String, String>as(versions)), Cases::pair,
                Joined.<String, String, String>as("late").withGracePeriod(ofMillis(10))));
    }

    static String pair(String left, String right) {
        return right == null ? left : left + "+" + right;
    }

    static void play(String name, String events,
            BiFunction<StreamsBuilder, KStream<String, String>, KStream<String, String>> join) {
        var builder = new StreamsBuilder();
        join.apply(builder, builder.stream("L")).to("out");
        var settings = new Properties();
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        try (var driver = new TopologyTestDriver(builder.build(), settings)) {
            for (String event : events.split(" ")) {
                String[] parts = event.split(":");
                driver.createInputTopic(event.substring(0, 1), new StringSerializer(), new StringSerializer())
                    .pipeInput(parts[1], parts[0], Long.parseLong(parts[0].substring(1)));
                // Rows with no partner are looked for once in a second of the wall clock, as on a slow stream.
                driver.advanceWallClockTime(ofMillis(2000));
            }
            var out = driver.createOutputTopic("out", new StringDeserializer(), new StringDeserializer());
            System.out.println("  " + name + ": " + out.readValuesToList());
        }
    }
}
