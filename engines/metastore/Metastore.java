package crossberg;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import org.apache.hadoop.hive.metastore.HiveMetaStore;

/**
 * Arguments: the directory of Hive's schema scripts, the schema's version, and the port.
 * Automatic schema creation would omit the lock tables. An earlier version's database is upgraded by Hive's scripts.
 */
public final class Metastore {
    public static void main(String[] args) throws Throwable {
        Path scripts = Paths.get(args[0]);
        boolean isNew = !Files.exists(Paths.get(System.getProperty("derby.system.home"), "database"));
        // Derby's own storage format may also need an upgrade.
        String url = "jdbc:derby:database;" + (isNew ? "create=true" : "upgrade=true");
        try (Connection database = DriverManager.getConnection(url);
                Statement statement = database.createStatement()) {
            if (isNew) {
                executeScript(scripts.resolve("hive-schema-" + args[1] + ".derby.sql"), statement);
            }
            for (String version; !(version = getSchemaVersion(statement)).equals(args[1]); ) {
                executeScript(
                        Files.newDirectoryStream(scripts, "upgrade-" + version + "-to-*").iterator().next(), statement);
            }
        }
        HiveMetaStore.main(new String[] {"-p", args[2]});
    }

    private static String getSchemaVersion(Statement statement) throws Exception {
        try (ResultSet row = statement.executeQuery("SELECT SCHEMA_VERSION FROM VERSION")) {
            row.next();
            return row.getString(1);
        }
    }

    private static void executeScript(Path script, Statement statement) throws Exception {
        System.out.println("Running " + script.getFileName());
        String text = new String(Files.readAllBytes(script), StandardCharsets.UTF_8);
        for (String sql : text.replaceAll("--.*", "").trim().split(";")) {
            statement.execute(sql);
        }
    }
}
