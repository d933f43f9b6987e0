package crossberg;

/** Trino with only its own authenticators. The argument is the version to report. */
public final class StockTrino {
    public static void main(String[] args) {
        new io.trino.server.Server().start(args[0]);
    }
}
