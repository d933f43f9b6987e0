package crossberg;

import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.regex.Pattern;

/** Decides which HTTP requests Presto and Trino serve. */
public final class RequestCheck {
    // Such a URI has a random part, which the server checks and tells only to the client that sent the statement.
    private static final Pattern NEXT_URI = Pattern.compile("/v1/statement/(queued|executing)/\\d{8}_\\w+(/\\w+)+");

    /** The JDBC drivers and CLIs send no token without TLS, so the secret is also accepted as an extra credential. */
    public static boolean isAllowed(String method, String path, String authorization, Enumeration<String> credentials) {
        return Secret.isEqual(Secret.AUTHORIZATION, authorization)
                || Collections.list(credentials).stream()
                        .flatMap(header -> Arrays.stream(header.split(",")))
                        .anyMatch(credential -> Secret.isEqual("crossberg=" + Secret.VALUE, credential.trim()))
                || (method.equals("GET") && path.equals("/v1/info"))
                || (Arrays.asList("GET", "HEAD", "DELETE").contains(method) && NEXT_URI.matcher(path).matches());
    }
}
