package crossberg;

import jakarta.servlet.DispatcherType;
import java.net.InetSocketAddress;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Iceberg's reference servlet in front of its JDBC catalog. Arguments: the address and the port. */
public final class Rest {
    public static void main(String[] args) throws Exception {
        Properties file = new Properties();
        file.load(Rest.class.getResourceAsStream("/rest.properties"));
        Map<String, String> settings = new HashMap<>();
        file.stringPropertyNames().forEach(key -> settings.put(key, file.getProperty(key)));
        Configuration hadoop = new Configuration();
        settings.forEach(hadoop::set);

        JdbcCatalog catalog = new JdbcCatalog();
        catalog.setConf(hadoop);
        catalog.initialize("crossberg", settings);
        if (!catalog.namespaceExists(Namespace.of("default"))) { // repros use it
            catalog.createNamespace(Namespace.of("default"));
        }

        ServletContextHandler context = new ServletContextHandler();
        context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
        if (Boolean.parseBoolean(settings.get("rest.sigv4-enabled"))) {
            context.addFilter(new SigV4Check(settings), "/*", EnumSet.of(DispatcherType.REQUEST));
        }
        Server server = new Server(new InetSocketAddress(args[0], Integer.parseInt(args[1])));
        // Jetty rejects %1F, with which clients separate the levels of a namespace, and %2F or %25 in a name.
        server.getConnectors()[0].getConnectionFactory(HttpConnectionFactory.class).getHttpConfiguration()
                .setUriCompliance(UriCompliance.UNSAFE);
        context.getServletHandler().setDecodeAmbiguousURIs(true);
        server.setHandler(context);
        server.start();
    }
}
