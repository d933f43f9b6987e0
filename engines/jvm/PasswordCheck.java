package crossberg;

import javax.security.sasl.AuthenticationException;
import org.apache.hive.service.auth.PasswdAuthenticationProvider;

/** For HiveServer2 and Spark's Thrift server: accepts any user whose password is the stack's secret. */
public final class PasswordCheck implements PasswdAuthenticationProvider {
    @Override
    public void Authenticate(String user, String password) throws AuthenticationException {
        if (!Secret.isEqual(Secret.VALUE, password)) {
            throw new AuthenticationException(Secret.REFUSAL);
        }
    }
}
