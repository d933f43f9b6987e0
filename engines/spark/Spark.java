package crossberg;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SparkSession;

/** The Spark Connect server, and beside it the Thrift server, which takes seconds to start and is seldom needed. */
public final class Spark {
    public static void main(String[] args) throws IOException {
        // Loaded from a file, since other users could read secrets on the command line.
        System.getProperties().load(Spark.class.getResourceAsStream("/spark.properties"));
        Thread thrift = new Thread(Spark::startThriftServerOnFirstCall, "crossberg-thrift");
        thrift.setDaemon(true);
        thrift.start();
        org.apache.spark.sql.connect.service.SparkConnectServer.main(args);
    }

    private static void startThriftServerOnFirstCall() {
        try {
            InetAddress address = InetAddress.getByName(System.getenv("HIVE_SERVER2_THRIFT_BIND_HOST"));
            int port = Integer.parseInt(System.getenv("HIVE_SERVER2_THRIFT_PORT"));
            try (ServerSocket listener = new ServerSocket(port, 1, address)) {
                listener.accept().close();
            }
            // Loaded by reflection, since only some Spark distributions include it.
            Class.forName("org.apache.spark.sql.hive.thriftserver.HiveThriftServer2")
                    .getMethod("startWithContext", SQLContext.class)
                    .invoke(null, SparkSession.builder().getOrCreate().sqlContext());
        } catch (Exception failure) {
            failure.printStackTrace();
        }
    }
}
