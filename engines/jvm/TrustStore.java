package crossberg;

import java.io.*;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.*;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Writes a trust store with the JDK's certificates and those of a PEM file. Arguments: that file and the output. */
public final class TrustStore {
    public static void main(String[] args) throws Exception {
        TrustManagerFactory factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init((KeyStore) null);
        Set<Certificate> certificates =
                new LinkedHashSet<>(Arrays.asList(((X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers()));
        try (InputStream input = new FileInputStream(args[0])) {
            certificates.addAll(CertificateFactory.getInstance("X.509").generateCertificates(input));
        }
        KeyStore store = KeyStore.getInstance("JKS"); // unlike PKCS12, it can be read without its password
        store.load(null, null);
        for (Certificate certificate : certificates) {
            store.setCertificateEntry("ca" + store.size(), certificate);
        }
        try (OutputStream output = new FileOutputStream(args[1])) {
            store.store(output, new char[0]);
        }
    }
}
