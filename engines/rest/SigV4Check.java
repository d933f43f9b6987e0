package crossberg;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.*;
import java.io.*;
import java.net.URLEncoder;
import java.util.*;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.codec.digest.HmacAlgorithms;
import org.apache.commons.codec.digest.HmacUtils;

/** Rejects requests without a valid AWS Signature Version 4, which the servlet does not validate. */
final class SigV4Check extends HttpFilter {
    private static final String ALGORITHM = "AWS4-HMAC-SHA256";
    private static final Pattern AUTHORIZATION =
            Pattern.compile(ALGORITHM + " Credential=([^/]+)/(\\d{8})/([^,]+), *SignedHeaders=([^,]+), *Signature=(\\w+)");
    private final String key, secret, scope;

    SigV4Check(Map<String, String> settings) {
        key = settings.get("rest.access-key-id");
        secret = settings.get("rest.secret-access-key");
        scope = settings.get("rest.signing-region") + "/" + settings.get("rest.signing-name") + "/aws4_request";
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        byte[] body = request.getInputStream().readAllBytes();
        String error = getSignatureError(request, body);
        if (error != null) {
            response.setStatus(403);
            response.setContentType("application/json");
            response.getWriter().printf(
                    "{\"error\": {\"code\": 403, \"type\": \"ForbiddenException\", \"message\": \"SigV4: %s\"}}", error);
            return;
        }
        chain.doFilter(new HttpServletRequestWrapper(request) {
            @Override
            public BufferedReader getReader() {
                return new BufferedReader(new StringReader(new String(body, UTF_8)));
            }
        }, response);
    }

    private String getSignatureError(HttpServletRequest request, byte[] body) {
        Matcher authorization = AUTHORIZATION.matcher(String.valueOf(request.getHeader("Authorization")));
        if (!authorization.matches()) {
            return "the request is not signed";
        }
        if (!authorization.group(1).equals(key) || !authorization.group(3).equals(scope)) {
            return "the request is signed with another key, region or service";
        }
        String credentialScope = authorization.group(2) + "/" + scope;
        byte[] signature = ("AWS4" + secret).getBytes(UTF_8);
        for (String part : credentialScope.split("/")) {
            signature = new HmacUtils(HmacAlgorithms.HMAC_SHA_256, signature).hmac(part);
        }
        String digest = DigestUtils.sha256Hex(createCanonicalRequest(request, authorization.group(4), body));
        String signed = String.join("\n", ALGORITHM, request.getHeader("X-Amz-Date"), credentialScope, digest);
        boolean valid = new HmacUtils(HmacAlgorithms.HMAC_SHA_256, signature).hmacHex(signed).equals(authorization.group(5));
        return valid ? null : "the signature does not match";
    }

    private static String createCanonicalRequest(HttpServletRequest request, String names, byte[] body) {
        String query = new TreeMap<>(request.getParameterMap()).entrySet().stream()
                .map(entry -> encodeUri(entry.getKey()) + "=" + encodeUri(entry.getValue()[0]))
                .collect(joining("&"));
        String headers = Arrays.stream(names.split(";"))
                .map(name -> name + ":" + String.join(",", Collections.list(request.getHeaders(name))) + "\n")
                .collect(joining())
                .replaceAll(" +", " ");
        String path = encodeUri(request.getRequestURI()).replace("%2F", "/");
        return String.join("\n", request.getMethod(), path, query, headers, names, DigestUtils.sha256Hex(body));
    }

    private static String encodeUri(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20").replace("*", "%2A").replace("%7E", "~");
    }
}
