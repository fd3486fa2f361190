import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.util.Collector;

/**
 * The workload orders. The interval join of the DataStream API is an inner join only, so the left outer join is a
 * process function. It keeps a list of (time, paid, row) for each side of a key, and makes (id, buyer, payer, ordered, paid).
 */
@SuppressWarnings("deprecation") // the short sink interface
final class Orders extends KeyedCoProcessFunction<String, Tuple5<String, String, Long, long[], Byte>,
        Tuple5<String, String, Long, long[], Byte>, Tuple5<String, String, String, Long, Long>> {
    static final long UPPER = 5_000;
    static final TypeInformation<Tuple5<String, String, Long, long[], Byte>> ROW =
            Types.TUPLE(Types.STRING, Types.STRING, Types.LONG, Types.PRIMITIVE_ARRAY(Types.LONG), Types.BYTE);

    private transient ValueState<List<Tuple3<Long, Boolean, Tuple5<String, String, Long, long[], Byte>>>> orders, payments;

    static void join(DataStream<Tuple5<String, String, Long, long[], Byte>> rows) {
        rows.filter(r -> r.f4 == Workload.LEFT).connect(rows.filter(r -> r.f4 == Workload.RIGHT))
                .keyBy(r -> r.f0, r -> r.f0, Types.STRING)
                .process(new Orders())
                .addSink(new PaidSink());
    }

    @Override
    public void open(OpenContext ctx) {
        TypeInformation<Tuple3<Long, Boolean, Tuple5<String, String, Long, long[], Byte>>> held =
                Types.TUPLE(Types.LONG, Types.BOOLEAN, ROW);
        orders = getRuntimeContext().getState(new ValueStateDescriptor<>("orders", Types.LIST(held)));
        payments = getRuntimeContext().getState(new ValueStateDescriptor<>("payments", Types.LIST(held)));
    }

    @Override
    public void processElement1(Tuple5<String, String, Long, long[], Byte> order, Context ctx,
            Collector<Tuple5<String, String, String, Long, Long>> out) throws Exception {
        long time = ctx.timestamp();
        boolean paid = false;
        for (var p : read(payments)) {
            if (time <= p.f0 && p.f0 <= time + UPPER) {
                paid = true;
                out.collect(settle(order, p.f2));
            }
        }
        add(orders, Tuple3.of(time, paid, order));
        ctx.timerService().registerEventTimeTimer(time + UPPER);
    }

    @Override
    public void processElement2(Tuple5<String, String, Long, long[], Byte> payment, Context ctx,
            Collector<Tuple5<String, String, String, Long, Long>> out) throws Exception {
        long time = ctx.timestamp();
        var open = read(orders);
        boolean changed = false;
        for (var o : open) {
            if (o.f0 <= time && time <= o.f0 + UPPER) {
                changed |= !o.f1;
                o.f1 = true;
                out.collect(settle(o.f2, payment));
            }
        }
        if (changed) {
            orders.update(open);
        }
        add(payments, Tuple3.of(time, false, payment));
        ctx.timerService().registerEventTimeTimer(time);
    }

    @Override
    public void onTimer(long at, OnTimerContext ctx, Collector<Tuple5<String, String, String, Long, Long>> out)
            throws Exception {
        var open = read(orders);
        for (var o : open) {
            if (o.f0 + UPPER <= at && !o.f1) {
                out.collect(settle(o.f2, null));
            }
        }
        if (open.removeIf(o -> o.f0 + UPPER <= at)) {
            write(orders, open);
        }
        var recent = read(payments);
        if (recent.removeIf(p -> p.f0 <= at)) {
            write(payments, recent);
        }
    }

    private static Tuple5<String, String, String, Long, Long> settle(
            Tuple5<String, String, Long, long[], Byte> order, Tuple5<String, String, Long, long[], Byte> payment) {
        long ordered = order.f2 + order.f3[4];
        return payment == null
                ? Tuple5.of(order.f0, order.f1, "", ordered, 0L)
                : Tuple5.of(order.f0, order.f1, payment.f1, ordered, payment.f2 + payment.f3[4]);
    }

    private static <T> List<T> read(ValueState<List<T>> state) throws Exception {
        var rows = state.value();
        return rows == null ? new ArrayList<>(2) : rows;
    }

    private static <T> void add(ValueState<List<T>> state, T row) throws Exception {
        var rows = read(state);
        rows.add(row);
        state.update(rows);
    }

    private static <T> void write(ValueState<List<T>> state, List<T> rows) throws Exception {
        if (rows.isEmpty()) {
            state.clear();
        } else {
            state.update(rows);
        }
    }

    static final class PaidSink extends Bench.Sink<Tuple5<String, String, String, Long, Long>> {
        @Override
        long hash(Tuple5<String, String, String, Long, Long> p) {
            return Workload.paid(p.f0, p.f1, p.f2, p.f3, p.f4);
        }
    }
}
