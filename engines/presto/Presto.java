package crossberg;

import com.facebook.airlift.http.client.HttpClientBinder;
import com.facebook.airlift.http.client.Request;
import com.facebook.airlift.http.server.TheServlet;
import com.facebook.presto.server.PrestoServer;
import com.google.inject.Injector;
import com.google.inject.Module;
import com.google.inject.multibindings.Multibinder;
import java.io.IOException;
import java.util.Collections;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.FilterConfig;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;

/** Presto behind a check of the stack's secret; its own authenticators need TLS. */
public final class Presto extends PrestoServer {
    public static void main(String[] args) {
        new Presto().run();
    }

    @Override
    protected Iterable<? extends Module> getAdditionalModules() {
        return Collections.<Module>singleton(binder -> {
            Multibinder.newSetBinder(binder, Filter.class, TheServlet.class).addBinding().toInstance(new SecretFilter());
            HttpClientBinder.httpClientBinder(binder).bindGlobalFilter(Presto::authorizeInternalRequest);
            if (PrestoTuning.ENABLED) {
                PrestoTuning.disableCompletionEvents(binder);
            }
        });
    }

    @Override
    protected void startAssociatedProcesses(Injector injector) {
        if (PrestoTuning.ENABLED) {
            PrestoTuning.reducePolling(injector);
        }
    }

    private static Request authorizeInternalRequest(Request request) {
        return System.getProperty("crossberg.authority").equals(request.getUri().getAuthority())
                ? Request.Builder.fromRequest(request).setHeader("Authorization", Secret.AUTHORIZATION).build()
                : request;
    }

    private static final class SecretFilter implements Filter {
        @Override
        public void doFilter(ServletRequest servletRequest, ServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            HttpServletRequest request = (HttpServletRequest) servletRequest;
            if (RequestCheck.isAllowed(
                    request.getMethod(),
                    request.getRequestURI(),
                    request.getHeader("Authorization"),
                    request.getHeaders("X-Presto-Extra-Credential"))) {
                chain.doFilter(request, response);
            } else {
                ((HttpServletResponse) response).setStatus(HttpServletResponse.SC_UNAUTHORIZED);
                response.getWriter().println(Secret.REFUSAL);
            }
        }

        @Override
        public void init(FilterConfig config) {}

        @Override
        public void destroy() {}
    }
}
