package com.facebook.airlift.jmx;

import java.net.MalformedURLException;
import javax.management.remote.JMXServiceURL;

/** The equivalent of JmxAgent8 that Airlift selects on later JDKs. */
public final class JmxAgent9 implements JmxAgent {
    private final JMXServiceURL url;

    public JmxAgent9() throws MalformedURLException {
        url = new JMXServiceURL("rmi", "127.0.0.1", 0);
    }

    @Override
    public JMXServiceURL getUrl() {
        return url;
    }
}
