package crossberg;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.api.GetTableRequest;
import org.apache.hadoop.hive.metastore.api.MetaException;

/** Caches the lookups of a table until a write that may change it, since engines repeat them for each statement. */
public final class RepeatedReads extends RetryingHMSHandler {
    private static final Pattern NON_MUTATING_CALL =
            Pattern.compile("get.*|(check_|un)?lock|show_locks|heartbeat|set_ugi|flushCache|shutdown");
    private static final Pattern SINGLE_TABLE_CALL = Pattern.compile("(create|alter|drop)_table.*");
    // Static, since the constructor of the superclass already makes a call.
    private static final Map<String, Map<String, Object>> responsesByTable = new ConcurrentHashMap<>();

    public RepeatedReads(Configuration settings, IHMSHandler handler, boolean local) throws MetaException {
        super(settings, handler, local);
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        String call = method.getName();
        if (call.equals("get_table") || call.equals("get_table_req")) {
            Object table = arguments.length > 1 ? arguments[1] : ((GetTableRequest) arguments[0]).getTblName();
            // Captured before the read, so a result made stale by a concurrent write goes into a discarded map.
            Map<String, Object> responses =
                    responsesByTable.computeIfAbsent(normalizeName(table), name -> new ConcurrentHashMap<>());
            String request = Arrays.toString(arguments);
            if (!responses.containsKey(request)) {
                responses.put(request, super.invoke(proxy, method, arguments));
            }
            return responses.get(request);
        }
        if (NON_MUTATING_CALL.matcher(call).matches()) {
            return super.invoke(proxy, method, arguments);
        }
        // The arguments of such a call contain the table's name, and its new name if it is renamed.
        String names = SINGLE_TABLE_CALL.matcher(call).matches() ? normalizeName(Arrays.toString(arguments)) : null;
        try {
            return super.invoke(proxy, method, arguments);
        } finally { // invalidate before the writer receives its response
            responsesByTable.keySet().removeIf(table -> names == null || names.contains(table));
        }
    }

    private static String normalizeName(Object name) {
        return String.valueOf(name).trim().toLowerCase(Locale.ROOT);
    }
}
