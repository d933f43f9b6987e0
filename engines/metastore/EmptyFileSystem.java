package crossberg;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/**
 * Replaces an object store for a metastore without credentials: every path is an empty directory.
 * The metastore only checks that locations exist, and an object store needs no directories.
 */
public final class EmptyFileSystem extends FileSystem {
    private URI root;

    @Override
    public void initialize(URI uri, Configuration configuration) throws IOException {
        super.initialize(uri, configuration);
        setConf(configuration);
        root = uri.resolve("/");
    }

    @Override
    public URI getUri() {
        return root;
    }

    @Override
    public FileStatus getFileStatus(Path path) {
        return new FileStatus(0, true, 1, 0, 0, path);
    }

    @Override
    public FileStatus[] listStatus(Path path) {
        return new FileStatus[0];
    }

    @Override
    public boolean mkdirs(Path path, FsPermission permission) {
        return true;
    }

    @Override
    public boolean delete(Path path, boolean recursive) {
        return true;
    }

    @Override
    public Path getWorkingDirectory() {
        return new Path(root);
    }

    @Override
    public void setWorkingDirectory(Path path) {}

    @Override
    public boolean rename(Path source, Path destination) throws IOException {
        throw createPermissionError(source);
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        throw createPermissionError(path);
    }

    @Override
    public FSDataOutputStream append(Path path, int bufferSize, Progressable progress) throws IOException {
        throw createPermissionError(path);
    }

    @Override
    public FSDataOutputStream create(
            Path path,
            FsPermission permission,
            boolean overwrite,
            int bufferSize,
            short replication,
            long blockSize,
            Progressable progress)
            throws IOException {
        throw createPermissionError(path);
    }

    private static IOException createPermissionError(Path path) {
        return new IOException("Permission denied: crossberg's metastore has no credentials for " + path);
    }
}
