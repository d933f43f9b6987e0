package crossberg;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.MessageDigest;

/** The stack's secret, which clients must present. It is read from the file that crossberg.secret.file names. */
public final class Secret {
    public static final String VALUE = readSecret();
    public static final String AUTHORIZATION = "Bearer " + VALUE;
    public static final String REFUSAL = "Unauthorized: this server requires its crossberg stack's secret";

    /** Compares in constant time. {@code presented} is null if the client sent nothing. */
    public static boolean isEqual(String expected, String presented) {
        return presented != null
                && MessageDigest.isEqual(
                        expected.getBytes(StandardCharsets.UTF_8), presented.getBytes(StandardCharsets.UTF_8));
    }

    private static String readSecret() {
        try {
            return Files.readAllLines(Paths.get(System.getProperty("crossberg.secret.file"))).get(0);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
