package crossberg;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.EditLogFileOutputStream;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** A NameNode and a DataNode. The argument is a directory to create once HDFS is writable. */
public final class Hdfs {
    public static void main(String[] args) throws Exception {
        DefaultMetricsSystem.setMiniClusterMode(true); // both register metrics under the same names
        EditLogFileOutputStream.setShouldSkipFsyncForTesting(true); // the data is temporary
        Configuration settings = new HdfsConfiguration();
        NameNode.format(settings);
        NameNode nameNode = new NameNode(settings);
        DataNode.createDataNode(null, settings);
        while (nameNode.getNamesystem().getCapacityTotal() == 0) { // until the first heartbeat
            Thread.sleep(50);
        }
        FileSystem.get(settings).mkdirs(new Path(args[0]));
        nameNode.join();
    }
}
