package com.facebook.airlift.jmx;

import java.net.MalformedURLException;
import javax.management.remote.JMXServiceURL;

/** Shadows Airlift's class, which opens JMX ports without authentication and has no setting to turn it off. */
public final class JmxAgent8 implements JmxAgent {
    private final JMXServiceURL url;

    public JmxAgent8() throws MalformedURLException {
        url = new JMXServiceURL("rmi", "127.0.0.1", 0);
    }

    @Override
    public JMXServiceURL getUrl() {
        return url;
    }
}
