package org.apache.hadoop.hive.metastore.txn;

import org.apache.hadoop.hive.metastore.api.*;

/**
 * Serializes lock calls. On Derby, concurrent calls deadlock for a minute, and every engine's commit waits.
 * Lock semantics are unchanged. This class is in Hive's package because its superclass is not public.
 */
public class SerialLocks extends CompactionTxnHandler {
    @Override
    public LockResponse lock(LockRequest request) throws NoSuchTxnException, TxnAbortedException, MetaException {
        synchronized (SerialLocks.class) {
            return super.lock(request);
        }
    }

    @Override
    public LockResponse checkLock(CheckLockRequest request)
            throws NoSuchTxnException, NoSuchLockException, TxnAbortedException, MetaException {
        synchronized (SerialLocks.class) {
            return super.checkLock(request);
        }
    }

    @Override
    public void unlock(UnlockRequest request) throws TxnOpenException, MetaException {
        synchronized (SerialLocks.class) {
            try {
                super.unlock(request);
            } catch (RuntimeException | TxnOpenException | MetaException failure) {
                throw failure;
            } catch (Exception missingLock) { // only Hive 3 declares NoSuchLockException
                throw new MetaException(missingLock.toString());
            }
        }
    }
}
