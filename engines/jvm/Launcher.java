package crossberg;

import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.util.Arrays;

/** Runs the main class that the first argument names, as part of a stack. */
public final class Launcher {
    public static void main(String[] args) throws Exception {
        if (Boolean.getBoolean("crossberg.process")) {
            listenOnLoopbackOnly();
            haltWhenStdinCloses();
        }
        // During a graceful shutdown a server returns errors that would be attributed to statements.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(1)));
        for (String server : System.getProperty("crossberg.await", "").split(" ")) {
            if (!server.isEmpty()) {
                waitForServer(URI.create(server));
            }
        }
        try {
            Object mainArguments = Arrays.copyOfRange(args, 1, args.length);
            Class.forName(args[0]).getMethod("main", String[].class).invoke(null, mainArguments);
        } catch (InvocationTargetException failure) {
            failure.getCause().printStackTrace();
            Runtime.getRuntime().halt(1); // threads that it already started would keep the JVM alive
        }
    }

    /** Several servers ignore their bind setting, so the JDK's wildcard address is replaced with loopback. */
    private static void listenOnLoopbackOnly() throws ReflectiveOperationException {
        Field implementation = InetAddress.class.getDeclaredField("impl");
        implementation.setAccessible(true);
        Object addresses = implementation.get(null);
        Field wildcard = addresses.getClass().getDeclaredField("anyLocalAddress");
        wildcard.setAccessible(true);
        wildcard.set(addresses, InetAddress.getLoopbackAddress());
    }

    /** Stdin is a pipe from the parent, which the kernel closes however the parent exits. */
    private static void haltWhenStdinCloses() {
        Thread watcher = new Thread(() -> {
            try {
                System.in.read();
            } catch (IOException closed) {
                // equivalent to EOF
            }
            Runtime.getRuntime().halt(0);
        }, "crossberg-parent");
        watcher.setDaemon(true);
        watcher.start();
    }

    /** Blocks until an http URI responds without an error, or a URI of another scheme accepts a connection. */
    private static void waitForServer(URI server) throws InterruptedException {
        while (true) {
            try {
                if (server.getScheme().equals("http")) {
                    server.toURL().openStream().close();
                } else {
                    new Socket(server.getHost(), server.getPort()).close();
                }
                return;
            } catch (IOException unavailable) {
                Thread.sleep(100);
            }
        }
    }
}
