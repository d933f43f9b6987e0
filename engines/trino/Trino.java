package crossberg;

import com.google.inject.Inject;
import com.google.inject.Module;
import com.google.inject.multibindings.Multibinder;
import io.airlift.http.client.HttpClientBinder;
import io.airlift.http.client.Request;
import io.airlift.stats.PauseMeter;
import io.trino.server.Server;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;

/**
 * Trino behind a check of the stack's secret; its own authenticators need TLS. The argument is the version to report.
 * Recent versions publish no main class as a Maven artifact.
 */
public final class Trino extends Server {
    public static void main(String[] args) {
        new Trino().start(args[0]);
    }

    @Override
    protected Iterable<? extends Module> getAdditionalModules() {
        return List.<Module>of(binder -> {
            Multibinder.newSetBinder(binder, Filter.class).addBinding().toInstance(new SecretFilter());
            HttpClientBinder.httpClientBinder(binder).bindGlobalFilter(Trino::authorizeInternalRequest);
            if (Boolean.getBoolean("crossberg.tuned")) {
                binder.requestStaticInjection(Trino.class);
            }
        });
    }

    /** The pause meter wakes every 10 ms, for a JMX metric. */
    @Inject
    static void stopPauseMeter(PauseMeter pauseMeter) {
        pauseMeter.stop();
    }

    private static Request authorizeInternalRequest(Request request) {
        return System.getProperty("crossberg.authority").equals(request.getUri().getAuthority())
                ? Request.Builder.fromRequest(request).setHeader("Authorization", Secret.AUTHORIZATION).build()
                : request;
    }

    private static final class SecretFilter extends HttpFilter {
        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            if (RequestCheck.isAllowed(
                    request.getMethod(),
                    request.getRequestURI(),
                    request.getHeader("Authorization"),
                    request.getHeaders("X-Trino-Extra-Credential"))) {
                chain.doFilter(request, response);
            } else {
                response.setStatus(HttpServletResponse.SC_UNAUTHORIZED);
                response.getWriter().println(Secret.REFUSAL);
            }
        }
    }
}
