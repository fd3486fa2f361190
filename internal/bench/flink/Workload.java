import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.api.java.tuple.Tuple5;

/** The generators and checksums of ../workload. Events are tuples, Flink's fastest built-in type. */
record Workload<E>(List<Arrival<E>> events, long disorder, long count, long checksum) {
    record Arrival<E>(long arrival, long time, E event) {}

    static final long T0 = 1_700_000_000_000L;
    static final byte LEFT = 0, RIGHT = 1, HIT = 0, SHOW = 1, CLICK = 2;

    static Workload<Tuple3<Long, Long, Byte>> interval() {
        return new Workload<>(rows(2, 4_000_000, 100_000, 40, 1_000), 1_000, 3903229, 0x9eba0bde674169c1L);
    }

    static Workload<Tuple3<Long, Long, Byte>> tumbling() {
        return new Workload<>(rows(3, 4_000_000, 100_000, 40, 1_000), 1_000, 3959041, 0xa650ead80ddb8f71L);
    }

    static Workload<Tuple3<Long, Long, Byte>> hotKey() {
        return new Workload<>(rows(4, 200_000, 1, 1, 60_000), 60_000, 179622, 0x90f77bafb04f4095L);
    }

    /** Events are (key, value, side). */
    private static List<Arrival<Tuple3<Long, Long, Byte>>> rows(long seed, int n, int keys, int rate, int disorder) {
        var r = new Splitmix(seed);
        var events = new ArrayList<Arrival<Tuple3<Long, Long, Byte>>>(n);
        for (int i = 0; i < n; i++) {
            long arrival = T0 + i / rate;
            long key = mix(1 + r.below(keys));
            byte side = (byte) r.below(2);
            long time = arrival - r.below(disorder);
            events.add(new Arrival<>(arrival, time, Tuple3.of(key, r.next(), side)));
        }
        return events;
    }

    /** Events are (hit_id, hit_time, kind, payload). */
    static Workload<Tuple4<String, Long, Byte, String>> waitClick() {
        record Draft(long id, long hitTime, byte kind, long time, long delay) {}
        var r = new Splitmix(1);
        var drafts = new ArrayList<Draft>();
        for (int i = 0; i < 2_000_000; i++) {
            long id = r.next(), hitTime = T0 + i / 10;
            drafts.add(new Draft(id, hitTime, HIT, hitTime, r.below(1_000)));
            long u = r.below(100);
            if (u < 80) {
                long show = hitTime + r.below(10_500);
                drafts.add(new Draft(id, hitTime, SHOW, show, r.below(1_000)));
                if (u < 15) {
                    drafts.add(new Draft(id, hitTime, CLICK, show + r.below(2_000), r.below(1_000)));
                }
            }
        }
        drafts.sort(Comparator.comparingLong(d -> d.time + d.delay));
        var hex = HexFormat.of();
        var events = new ArrayList<Arrival<Tuple4<String, Long, Byte, String>>>(drafts.size());
        for (var d : drafts) {
            String payload = d.kind == HIT ? hex.toHexDigits((int) (mix(d.id) >>> 32)) : "";
            events.add(new Arrival<>(d.time + d.delay, d.time, Tuple4.of(hex.toHexDigits(d.id), d.hitTime, d.kind, payload)));
        }
        return new Workload<>(events, 1_000, 1524379, 0x144bf67175852579L);
    }

    /** Events are (id, account, amount, details, side). The time is the record's timestamp. */
    static Workload<Tuple5<String, String, Long, long[], Byte>> orders() {
        record Draft(long id, byte side, long time, long amount, long delay) {}
        var r = new Splitmix(5);
        var drafts = new ArrayList<Draft>();
        for (int i = 0; i < 1_000_000; i++) {
            long id = r.next(), placed = T0 + i / 10;
            if (r.below(100) == 0) {
                id = Long.remainderUnsigned(id, 10);
            }
            drafts.add(new Draft(id, LEFT, placed, r.next(), r.below(1_000)));
            long u = r.below(100);
            for (int payments = u < 30 ? 2 : u < 90 ? 1 : 0; payments > 0; payments--) {
                drafts.add(new Draft(id, RIGHT, placed + r.below(5_500), r.next(), r.below(1_000)));
            }
        }
        drafts.sort(Comparator.comparingLong(d -> d.time + d.delay));
        var hex = HexFormat.of();
        var events = new ArrayList<Arrival<Tuple5<String, String, Long, long[], Byte>>>(drafts.size());
        for (var d : drafts) {
            var details = new long[5];
            for (int j = 0; j < details.length; j++) {
                details[j] = d.amount >>> j + 1;
            }
            String id = new UUID(mix(d.id + 1), mix(d.id + 2)).toString();
            events.add(new Arrival<>(d.time + d.delay, d.time, Tuple5.of(id, hex.toHexDigits(mix(d.amount)), d.amount, details, d.side)));
        }
        return new Workload<>(events, 1_000, 1839550, 0x0da46f6b9bd2c964L);
    }

    static long paid(String id, String buyer, String payer, long ordered, long paid) {
        long h = mix(word(id, 0) + word(buyer, 0));
        h = mix(h + ordered);
        if (!payer.isEmpty()) {
            h = mix(h + word(payer, 0));
        }
        return mix(h + paid);
    }

    static long pair(long key, long left, long right) {
        return mix(mix(key + left) + right);
    }

    static long joined(String hitId, long hitTime, long showTime, long clickTime, String payload) {
        long h = mix(word(hitId, 0));
        h = mix(h + word(hitId, 8));
        h = mix(h + hitTime);
        h = mix(h + showTime);
        h = mix(h + clickTime);
        return mix(h + word(payload, 0));
    }

    static long word(String s, int at) {
        long w = 0;
        for (int i = 0; i < 8; i++) {
            w |= (long) s.charAt(at + i) << 8 * i;
        }
        return w;
    }

    static long mix(long z) {
        z = (z ^ z >>> 30) * 0xbf58476d1ce4e5b9L;
        z = (z ^ z >>> 27) * 0x94d049bb133111ebL;
        return z ^ z >>> 31;
    }

    private static final class Splitmix {
        private long state;

        Splitmix(long seed) {
            state = seed;
        }

        long next() {
            return mix(state += 0x9e3779b97f4a7c15L);
        }

        long below(long n) {
            return Long.remainderUnsigned(next(), n);
        }
    }
}
