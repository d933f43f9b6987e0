package crossberg;

import com.facebook.airlift.stats.PauseMeter;
import com.facebook.presto.event.QueryMonitor;
import com.facebook.presto.execution.resourceGroups.InternalResourceGroupManager;
import com.google.inject.Binder;
import com.google.inject.Injector;
import com.google.inject.matcher.AbstractMatcher;
import com.google.inject.matcher.Matchers;
import java.lang.reflect.Method;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Removes background work that no query depends on, and for which Presto has no setting. */
final class PrestoTuning {
    static final boolean ENABLED = Boolean.getBoolean("crossberg.tuned");
    private static final long QUEUE_POLL_MILLISECONDS = 100;

    /** Presto renders each finished query's plan in four formats for event listeners, even if there is none. */
    static void disableCompletionEvents(Binder binder) {
        binder.bindInterceptor(
                Matchers.subclassesOf(QueryMonitor.class),
                new AbstractMatcher<Method>() {
                    @Override
                    public boolean matches(Method method) {
                        return method.getName().equals("queryCompletedEvent");
                    }
                },
                invocation -> null);
    }

    static void reducePolling(Injector injector) {
        injector.getInstance(PauseMeter.class).stop(); // wakes every 10 ms, for a JMX metric
        // The query queues are polled every millisecond, but a query is queued only if 1,000 others are running.
        InternalResourceGroupManager<?> manager = injector.getInstance(InternalResourceGroupManager.class);
        manager.destroy(); // stops only the polling threads
        Executors.newSingleThreadScheduledExecutor()
                .scheduleWithFixedDelay(
                        () -> startQueuedQueries(manager), 0, QUEUE_POLL_MILLISECONDS, TimeUnit.MILLISECONDS);
    }

    private static void startQueuedQueries(InternalResourceGroupManager<?> manager) {
        try {
            Method refresh = InternalResourceGroupManager.class.getDeclaredMethod("refreshAndStartQueries");
            refresh.setAccessible(true);
            refresh.invoke(manager);
        } catch (ReflectiveOperationException failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1); // a queued query would appear to hang
        }
    }
}
