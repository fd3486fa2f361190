import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.util.Collector;

/** One run of the workload of ../../workload/attribution.go on a local Flink with RocksDB. See run.sh. */
@SuppressWarnings("deprecation") // the short source and sink interfaces
public final class Attribution {
    static final long T0 = 1_700_000_000_000L, WINDOW = 28 * 86_400_000L, DISORDER = 60_000;
    static final int ROW_BYTES = 100, BATCH = 1000;
    static final boolean BY_HAND = Boolean.getBoolean("byHand");

    // The cluster runs in this JVM, so the source and the sink share these.
    static volatile long events, users, perSpan, began, beganCpu, limitNanos;

    public static void main(String[] args) throws Exception {
        long memory = Long.parseLong(args[0]) << 20, impressions = memory * Long.parseLong(args[1]) / ROW_BYTES;
        limitNanos = Duration.ofSeconds(Long.parseLong(args[2])).toNanos();
        users = impressions / 2;
        perSpan = impressions * 10 / 9;
        events = (perSpan * 3 / 2 / BATCH + 1) * BATCH;

        Configuration c = Bench.configuration();
        c.setString("taskmanager.memory.managed.size", memory + "b");
        c.setString("state.backend.rocksdb.use-bloom-filter", "true"); // off by default; it doubles the speed of ByHand
        var env = StreamExecutionEnvironment.createLocalEnvironment(1, c);
        var touches = env.addSource(new Source(), Types.<Tuple3<String, String, Boolean>>TUPLE(Types.STRING, Types.STRING, Types.BOOLEAN));
        if (BY_HAND) {
            touches.keyBy(t -> t.f0, Types.STRING).process(new ByHand()).addSink(new Sink());
        } else {
            touches.filter(t -> t.f2).keyBy(t -> t.f0, Types.STRING)
                    .intervalJoin(touches.filter(t -> !t.f2).keyBy(t -> t.f0, Types.STRING))
                    .between(Duration.ofMillis(-WINDOW), Duration.ZERO)
                    .process(new Pair())
                    .addSink(new Sink());
        }
        env.execute("attribution");
    }

    static long arrival(long i) {
        return T0 + i * WINDOW / perSpan;
    }

    /** Flink's watermark also covers its own millisecond, hence - 1. */
    static long watermarkAfter(long i) {
        return arrival(i) - DISORDER - 1;
    }

    static long cpuNanos() {
        return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime();
    }

    /** Makes (user, row, is a purchase). */
    static final class Source implements SourceFunction<Tuple3<String, String, Boolean>> {
        private long seed = 5;

        private long next() {
            seed += 0x9e3779b97f4a7c15L;
            return Workload.mix(seed);
        }

        private long below(long n) {
            return Long.remainderUnsigned(next(), n);
        }

        @Override
        public void run(SourceContext<Tuple3<String, String, Boolean>> ctx) throws InterruptedException {
            var hex = HexFormat.of();
            var row = new StringBuilder();
            began = System.nanoTime();
            beganCpu = cpuNanos();
            for (long i = 0; i < events; i++) {
                String user = hex.toHexDigits(Workload.mix(1 + below(users)));
                boolean purchase = below(10) == 0;
                long time = arrival(i) - below(DISORDER);
                row.setLength(0);
                while (row.length() < ROW_BYTES) {
                    row.append(hex.toHexDigits(next()));
                }
                ctx.collectWithTimestamp(Tuple3.of(user, row.substring(0, ROW_BYTES), purchase), time);
                if ((i + 1) % BATCH == 0) {
                    ctx.emitWatermark(new Watermark(watermarkAfter(i)));
                }
            }
            Thread.sleep(Long.MAX_VALUE); // The sink ends the run. To return would drain the state, which is not timed.
        }

        @Override
        public void cancel() {}
    }

    /** Makes (user, purchase, impression). */
    static final class Pair extends
            ProcessJoinFunction<Tuple3<String, String, Boolean>, Tuple3<String, String, Boolean>, Tuple3<String, String, String>> {
        @Override
        public void processElement(Tuple3<String, String, Boolean> l, Tuple3<String, String, Boolean> r, Context ctx,
                Collector<Tuple3<String, String, String>> out) {
            out.collect(Tuple3.of(l.f0, l.f1, r.f1));
        }
    }

    /** The same join with one value and one timer for each user, as streamjoin has. It needs no iterator of RocksDB's. */
    static final class ByHand extends KeyedProcessFunction<String, Tuple3<String, String, Boolean>, Tuple3<String, String, String>> {
        private transient ValueState<List<Tuple3<Long, String, Boolean>>> state; // (time, row, is a purchase)

        @Override
        public void open(OpenContext ctx) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("rows",
                    Types.LIST(Types.<Tuple3<Long, String, Boolean>>TUPLE(Types.LONG, Types.STRING, Types.BOOLEAN))));
        }

        private static long expiry(Tuple3<Long, String, Boolean> row) {
            return row.f2 ? row.f0 : row.f0 + WINDOW;
        }

        @Override
        public void processElement(Tuple3<String, String, Boolean> e, Context ctx, Collector<Tuple3<String, String, String>> out)
                throws Exception {
            var rows = state.value();
            if (rows == null) {
                rows = new ArrayList<>();
            }
            var row = Tuple3.of(ctx.timestamp(), e.f1, e.f2);
            long due = Long.MAX_VALUE;
            for (var other : rows) {
                due = Math.min(due, expiry(other));
                var purchase = row.f2 ? row : other;
                var impression = row.f2 ? other : row;
                if (row.f2 != other.f2.booleanValue() && impression.f0 <= purchase.f0 && purchase.f0 <= expiry(impression)) {
                    out.collect(Tuple3.of(e.f0, purchase.f1, impression.f1));
                }
            }
            if (expiry(row) < due) {
                ctx.timerService().registerEventTimeTimer(expiry(row));
            }
            rows.add(row);
            state.update(rows);
        }

        @Override
        public void onTimer(long at, OnTimerContext ctx, Collector<Tuple3<String, String, String>> out) throws Exception {
            var rows = state.value();
            if (rows == null || !rows.removeIf(row -> expiry(row) <= at)) {
                return;
            }
            if (rows.isEmpty()) {
                state.clear();
                return;
            }
            state.update(rows);
            ctx.timerService().registerEventTimeTimer(rows.stream().mapToLong(ByHand::expiry).min().getAsLong());
        }
    }

    static final class Sink implements SinkFunction<Tuple3<String, String, String>>, CheckpointListener {
        private long results, sum, checkpoints;

        @Override
        public void invoke(Tuple3<String, String, String> p, Context ctx) {
            results++;
            sum += Workload.pair(Workload.word(p.f0, 0), Workload.word(p.f1, 0), Workload.word(p.f2, ROW_BYTES - 8));
        }

        @Override
        public void notifyCheckpointComplete(long id) {
            checkpoints++;
        }

        @Override
        public void writeWatermark(org.apache.flink.api.common.eventtime.Watermark w) {
            long elapsed = System.nanoTime() - began;
            if (w.getTimestamp() < watermarkAfter(events - 1) && (limitNanos == 0 || elapsed < limitNanos)) {
                return;
            }
            double done = (double) (w.getTimestamp() + DISORDER - T0) * perSpan / WINDOW;
            System.out.printf("attribution %s %.0f %d %016x cpu_us/event=%.1f commits=%d done=%.0f%%%n",
                    BY_HAND ? "flink-by-hand" : "flink-rocksdb", done * 1e9 / elapsed, results, sum, (cpuNanos() - beganCpu) / 1e3 / done, checkpoints, 100 * done / events);
            Runtime.getRuntime().halt(0);
        }
    }
}
